#include "capture/debezium/fields.h"

#include <absl/numeric/int128.h>
#include <absl/strings/escaping.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <arrow/util/decimal.h>

#include <algorithm>
#include <array>
#include <format>

namespace headrace::debezium {
namespace {

using Encoding = Field::Encoding;

constexpr std::int64_t kMicro = 1000;
constexpr std::int64_t kMilli = 1'000'000;
constexpr std::int64_t kDay = kMicrosPerDay * kMicro;

struct Twin {
  std::string_view name;  // A logical type's last word, or a plain type.
  std::string_view type;
  Encoding encoding = Encoding::kPlain;
  std::int64_t nanos = 0;
};

constexpr auto kTwins = std::to_array<Twin>({
    {"Date", "DATE", Encoding::kSinceEpoch, kDay},
    {"Timestamp", "TIMESTAMP", Encoding::kSinceEpoch, kMilli},
    {"MicroTimestamp", "TIMESTAMP", Encoding::kSinceEpoch, kMicro},
    {"NanoTimestamp", "TIMESTAMP", Encoding::kSinceEpoch, 1},
    {"Time", "TIME", Encoding::kTimeOfDay, kMilli},
    {"MicroTime", "TIME", Encoding::kTimeOfDay, kMicro},
    {"NanoTime", "TIME", Encoding::kTimeOfDay, 1},
    {"ZonedTimestamp", "TIMESTAMP WITH TIME ZONE"},
    {"IsoTimestamp", "TIMESTAMP"},
    {"Uuid", "UUID"},
    {"Json", "JSON"},
    {"int8", "SMALLINT"},
    {"int16", "SMALLINT"},
    {"int32", "INTEGER"},
    {"int64", "BIGINT"},
    {"float", "FLOAT"},
    {"double", "DOUBLE"},
    {"boolean", "BOOLEAN"},
    {"string", "VARCHAR"},
    {"bytes", "BLOB", Encoding::kBytes},
});

Field field_of(Json schema) {
  Field field{.name = std::string(text_at(schema, "field")), .type = Type{"JSON"}};
  const std::string_view logical = text_at(schema, "name").substr(text_at(schema, "name").rfind('.') + 1);
  if (logical.ends_with("Decimal")) {
    field.encoding = Encoding::kDecimal;
    const auto parameters = object_at(schema, "parameters");
    int width = 0;
    const bool is_fixed = parameters && absl::SimpleAtoi(text_at(*parameters, "scale"), &field.scale) &&
                          absl::SimpleAtoi(text_at(*parameters, "connect.decimal.precision"), &width);
    field.type = is_fixed ? Type::parse(Type::decimal(width, field.scale).name) : std::nullopt;
    return field;
  }
  const auto* twin = std::ranges::find(kTwins, logical, &Twin::name);
  if (twin == kTwins.end()) twin = std::ranges::find(kTwins, text_at(schema, "type"), &Twin::name);
  return twin == kTwins.end() ? field
                              : Field{field.name, Type{std::string(twin->type)}, twin->encoding, twin->nanos};
}

// A decimal is its digits in two's complement, or plain text or a number under other settings.
std::optional<std::string> decimal_text(const Field& field, Json value) {
  constexpr std::size_t kSureCharacters = 16;
  if (value.is_number()) {
    std::string text =
        value.is_int64() ? simdjson::minify(value) : std::format("{}", value.get_double().value_unsafe());
    return value.is_int64() || text.size() <= kSureCharacters ? std::optional(std::move(text)) : std::nullopt;
  }
  std::string_view text = text_at(value, "value");
  const bool is_bare = value.get(text) == simdjson::SUCCESS;
  if (is_bare && field.name.empty() && text.find_first_not_of("-0123456789.") == std::string_view::npos) {
    // Four digits are also three bytes in base64.
    const bool is_in_doubt = text.size() % 4 == 0 && text.find_first_of("-.") == std::string_view::npos;
    return is_in_doubt ? std::nullopt : std::optional(std::string(text));
  }
  std::string bytes;
  if (!absl::Base64Unescape(text, &bytes)) return std::nullopt;
  const std::vector<std::uint8_t> octets(bytes.begin(), bytes.end());
  const auto digits = arrow::Decimal256::FromBigEndian(
      octets.data(), static_cast<std::int32_t>(std::min<std::size_t>(octets.size(), 33)));
  const std::int64_t scale = is_bare ? field.scale : number_at(value, "scale");
  if (!digits.ok() || std::abs(scale) > 2 * std::int64_t{Type::kMostDigits}) return std::nullopt;

  const auto places = static_cast<std::size_t>(std::abs(scale));
  std::string spelled = digits->ToIntegerString().substr(digits->IsNegative() ? 1 : 0);
  if (scale < 0) spelled.append(places, '0');
  if (scale > 0) {
    spelled.insert(0, places + 1 - std::min(spelled.size(), places + 1), '0');
    spelled.insert(spelled.size() - places, ".");
  }
  return digits->IsNegative() ? "-" + spelled : spelled;
}

std::optional<Micros> micros_of(std::int64_t units, std::int64_t nanos) {
  const absl::int128 exact = absl::int128(units) * nanos;
  const absl::int128 micros = exact / kMicro;
  // PostgreSQL's infinities arrive as times just inside the range.
  constexpr Micros kInfinite = 9'223'372'036'800'000'000;
  if (micros >= kInfinite || micros <= -kInfinite)
    return (units > 0 ? 1 : -1) * std::numeric_limits<Micros>::max();
  return exact % kMicro == 0 ? std::optional(static_cast<Micros>(micros)) : std::nullopt;
}

bool add_time(ColumnBuilder& column, const Field& field, std::int64_t units) {
  const auto micros = micros_of(units, field.nanos);
  if (!micros) return false;
  if (field.encoding == Encoding::kSinceEpoch) return column.add_instant(*micros);
  return column.add_time_of_day(*micros);
}

}  // namespace

Fields fields_of(Json schema) {
  Fields fields;
  simdjson::dom::array listed;
  if (schema["fields"].get(listed) != simdjson::SUCCESS) return fields;
  for (const Json each : listed) fields.push_back(field_of(each));
  return fields;
}

Field guess_field(const Column& column) {
  if (column.type.is_decimal()) return {.encoding = Encoding::kDecimal, .scale = column.type.scale()};
  if (column.type.name == "DATE") return {.encoding = Encoding::kSinceEpoch, .nanos = kDay};
  if (column.type.name.starts_with("TIMESTAMP")) return {.encoding = Encoding::kSinceEpoch};
  return {};
}

bool is_unavailable(Json value) {
  constexpr std::string_view kPlaceholder = "__debezium_unavailable_value";
  static const std::string as_bytes = absl::Base64Escape(kPlaceholder);
  static const std::string as_map = std::format(R"({{"{0}":"{0}"}})", kPlaceholder);
  if (std::string_view text; value.get(text) == simdjson::SUCCESS)
    return text == kPlaceholder || text == as_bytes || text == as_map;
  if (!value.is_array()) return false;
  // An array has it as its one element, or has its characters as numbers.
  static const std::string as_numbers =
      "[" + absl::StrJoin(std::vector<int>(kPlaceholder.begin(), kPlaceholder.end()), ",") + "]";
  constexpr std::string_view kAsUuid = "b68a35a7-17ad-35b3-af2a-ae46edb4545a";
  const simdjson::dom::array elements = value.get_array().value_unsafe();
  if (std::string_view text; elements.size() == 1 && elements.at(0).get(text) == simdjson::SUCCESS)
    return text == kPlaceholder || text == as_bytes || text == kAsUuid;
  return elements.size() == kPlaceholder.size() && simdjson::minify(value) == as_numbers;
}

bool lacks_value(Json row) {
  for (const auto member : members_of(row)) {  // NOLINT(readability-use-anyofallof): it is not a range.
    if (is_unavailable(member.value)) return true;
  }
  return false;
}

std::optional<Type> type_of(const Field& field, Json value) {
  if (field.type || value.is_null() || is_unavailable(value)) return field.type;
  if (field.encoding == Encoding::kDecimal) {
    const std::string text = decimal_text(field, value).value_or("");
    const std::size_t point = std::min(text.find('.'), text.size());
    const auto scale = static_cast<int>(text.size() - std::min(point + 1, text.size()));
    return Type::parse(Type::decimal(static_cast<int>(point) + scale, scale).name).value_or(Type::text());
  }
  if (value.is_bool()) return Type::boolean();
  if (value.is_int64()) return Type::bigint();
  return value.type() == simdjson::dom::element_type::DOUBLE ? Type::real8() : Type::text();
}

bool add_value(ColumnBuilder& column, const Field& field, Json value) {
  if (value.is_null()) {
    column.add_null();
    return true;
  }
  if (field.encoding == Encoding::kDecimal) {
    const auto text = decimal_text(field, value);
    return text && column.add_text(*text);
  }
  if (std::int64_t number = 0; value.get(number) == simdjson::SUCCESS) {
    if (field.encoding == Encoding::kPlain) return column.add_integer(number);
    if (field.nanos != 0) return add_time(column, field, number);
    // Without a schema only the size tells milliseconds from microseconds, and near 1970 it does not.
    constexpr std::int64_t kMillisUntil2286 = 10'000'000'000'000;
    constexpr std::int64_t kMillisOf1973 = 100'000'000'000;
    constexpr std::int64_t kMillisUntil10000 = 253'402'300'800'000;
    const auto is_within = [&](std::int64_t bound) { return -bound < number && number < bound; };
    if ((number != 0 && is_within(kMillisOf1973)) ||
        (is_within(kMillisUntil10000) && !is_within(kMillisUntil2286)))
      return false;
    return add_time(
        column, {.encoding = field.encoding, .nanos = is_within(kMillisUntil2286) ? kMilli : kMicro}, number);
  }
  if (std::string_view text; value.get(text) == simdjson::SUCCESS) {
    if (field.type == Type::timestamptz() && (text == "infinity" || text == "-infinity"))
      return column.add_instant((text == "infinity" ? 1 : -1) * std::numeric_limits<Micros>::max());
    std::string bytes;
    return field.encoding == Encoding::kBytes ? absl::Base64Unescape(text, &bytes) && column.add_bytes(bytes)
                                              : column.add_text(text);
  }
  if (value.type() == simdjson::dom::element_type::DOUBLE)
    return column.add_real(value.get_double().value_unsafe());
  return column.add_text(simdjson::minify(value));
}

std::string_view text_at(Json object, std::string_view name) {
  std::string_view text;
  return object[name].get(text) == simdjson::SUCCESS ? text : std::string_view();
}

std::int64_t number_at(Json object, std::string_view name) {
  std::int64_t number = 0;
  return object[name].get(number) == simdjson::SUCCESS ? number : 0;
}

std::optional<Json> object_at(Json object, std::string_view name) {
  Json member;
  return object[name].get(member) == simdjson::SUCCESS && member.is_object() ? std::optional(member)
                                                                             : std::nullopt;
}

}  // namespace headrace::debezium
