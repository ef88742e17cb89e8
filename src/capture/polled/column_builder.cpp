#include "capture/polled/column_builder.h"

#include <absl/strings/numbers.h>
#include <absl/time/time.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/record_batch.h>
#include <arrow/util/decimal.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <optional>

#include "change/arrow.h"

namespace headrace {
namespace {

constexpr std::int64_t kLargestExactInDouble = std::int64_t{1} << 53U;

// ISO 8601, with or without a time and an offset.
std::optional<Micros> parse_instant(std::string_view text) {
  std::string spelled(text);
  std::ranges::replace(spelled, ' ', 'T');
  absl::Time time;
  for (const char* format :
       {"%Y-%m-%dT%H:%M:%E*S", "%Y-%m-%d", "%Y-%m-%dT%H:%M:%E*S%Ez", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M%Ez"}) {
    if (text.find('-') != 4 || !absl::ParseTime(format, spelled, &time, nullptr)) continue;
    const Micros micros = absl::ToUnixMicros(time);
    return absl::FromUnixMicros(micros) == time ? std::optional(micros) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

ColumnBuilder::ColumnBuilder(Type type) : type_(std::move(type)) {
  std::shared_ptr<arrow::DataType> held = arrow::utf8();  // Any other type is cast from its text.
  const auto use = [&](Kind kind, std::shared_ptr<arrow::DataType> own) {
    kind_ = kind;
    held = std::move(own);
  };
  if (type_.is_integer()) use(Kind::kInteger, arrow::int64());
  if (type_.name == "SMALLINT") largest_ = std::numeric_limits<std::int16_t>::max();
  if (type_.name == "INTEGER") largest_ = std::numeric_limits<std::int32_t>::max();
  if (type_.is_float()) use(Kind::kReal, arrow::float64());
  if (type_ == Type::boolean()) use(Kind::kBoolean, arrow::boolean());
  if (type_.name == "DATE") use(Kind::kDate, arrow::date32());
  if (type_.name == "TIMESTAMP") use(Kind::kTimestamp, arrow::timestamp(arrow::TimeUnit::MICRO));
  if (type_ == Type::timestamptz()) use(Kind::kTimestamp, arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"));
  if (type_.name == "BLOB") use(Kind::kBytes, arrow::binary());
  if (type_.is_decimal()) {
    scale_ = type_.scale();
    width_ = type_.whole_digits() + scale_;
    use(Kind::kDecimal, arrow::decimal128(width_, scale_));
  }
  builder_ = require(arrow::MakeBuilder(held));
  arrow::util::InitializeUTF8();
}

ColumnBuilder::ColumnBuilder(ColumnBuilder&&) noexcept = default;
ColumnBuilder& ColumnBuilder::operator=(ColumnBuilder&&) noexcept = default;
ColumnBuilder::~ColumnBuilder() = default;

template <class Builder, class Value>
bool ColumnBuilder::put(const Value& value) {
  require(static_cast<Builder&>(*builder_).Append(value));
  return true;
}

void ColumnBuilder::add_null() { require(builder_->AppendNull()); }

bool ColumnBuilder::add_integer(std::int64_t value) {
  switch (kind_) {
    case Kind::kInteger:
      return value >= -largest_ - 1 && value <= largest_ && put<arrow::Int64Builder>(value);
    case Kind::kReal:
      return value >= -kLargestExactInDouble && value <= kLargestExactInDouble &&
             put<arrow::DoubleBuilder>(static_cast<double>(value));
    case Kind::kBoolean: return (value == 0 || value == 1) && put<arrow::BooleanBuilder>(value == 1);
    case Kind::kDecimal:
    case Kind::kText: return add_text(std::to_string(value));
    default: return false;
  }
}

bool ColumnBuilder::add_real(double value) {
  if (kind_ == Kind::kReal) return put<arrow::DoubleBuilder>(value);
  if (kind_ == Kind::kText) return add_text(std::format("{}", value));
  if (kind_ == Kind::kDecimal) return add_decimal(std::format("{:.15g}", value));
  return std::trunc(value) == value && std::abs(value) <= static_cast<double>(kLargestExactInDouble) &&
         add_integer(static_cast<std::int64_t>(value));
}

bool ColumnBuilder::add_decimal(std::string_view digits) {
  arrow::Decimal128 number;
  std::int32_t precision = 0;
  std::int32_t scale = 0;
  if (!arrow::Decimal128::FromString(digits, &number, &precision, &scale).ok() ||
      precision > Type::kMostDigits || std::abs(scale - scale_) > Type::kMostDigits) {
    return false;
  }
  const auto scaled = number.Rescale(scale, scale_);
  return scaled.ok() && scaled->FitsInPrecision(width_) && put<arrow::Decimal128Builder>(*scaled);
}

bool ColumnBuilder::add_text(std::string_view value) {
  std::int64_t integer = 0;
  double real = 0;
  switch (kind_) {
    case Kind::kText: return arrow::util::ValidateUTF8(value) && put<arrow::StringBuilder>(value);
    case Kind::kBytes: return put<arrow::BinaryBuilder>(value);
    case Kind::kDecimal: return add_decimal(value);
    case Kind::kInteger:
      return absl::SimpleAtoi(value, &integer) && std::to_string(integer) == value && add_integer(integer);
    case Kind::kReal: return absl::SimpleAtod(value, &real) && add_real(real);
    case Kind::kBoolean: {
      bool truth = false;
      return absl::SimpleAtob(value, &truth) && put<arrow::BooleanBuilder>(truth);
    }
    default: {
      const auto instant = parse_instant(value);
      return instant && add_instant(*instant);
    }
  }
}

bool ColumnBuilder::add_bytes(std::string_view value) { return kind_ == Kind::kBytes && add_text(value); }

bool ColumnBuilder::add_instant(Micros value) {
  if (kind_ == Kind::kText) return add_text(iso_8601(value));
  if (kind_ == Kind::kTimestamp) return put<arrow::TimestampBuilder>(value);
  return kind_ == Kind::kDate && value % kMicrosPerDay == 0 &&
         put<arrow::Date32Builder>(static_cast<std::int32_t>(value / kMicrosPerDay));
}

bool ColumnBuilder::add_time_of_day(Micros value) {
  const bool fits = type_ == Type::text() || (value >= 0 && value <= kMicrosPerDay);
  return fits && add_text(std::format("{:%T}", std::chrono::microseconds(value)));
}

std::shared_ptr<arrow::Array> ColumnBuilder::finish() { return require(builder_->Finish()); }

Batch finish_batch(std::vector<ColumnBuilder>& columns) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  for (ColumnBuilder& column : columns) {
    arrays.push_back(column.finish());
    fields.push_back(arrow::field(std::format("c{}", fields.size()), arrays.back()->type()));
  }
  return arrow::RecordBatch::Make(arrow::schema(fields), arrays.front()->length(), arrays);
}

}  // namespace headrace
