#include "capture/postgres/decoder.h"

#include <absl/strings/numbers.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/buffer_builder.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <arrow/util/utf8.h>

#include <array>
#include <bit>
#include <format>
#include <limits>
#include <utility>

#include "capture/postgres/numeric.h"
#include "capture/postgres/wire.h"
#include "change/arrow.h"

namespace headrace::postgres {
namespace {

template <class T>
T whole(std::string_view bytes) {
  Reader reader(bytes);
  const T value = reader.read<T>();
  reader.expect_end();
  return value;
}

// Both systems keep infinity in the greatest integer. Minus infinity is the least in PostgreSQL, and the
// negated greatest in the warehouse.
template <class T, T kEpoch>
T since_1970(std::string_view bytes) {
  constexpr T kInfinity = std::numeric_limits<T>::max();
  const T value = whole<T>(bytes);
  if (value == kInfinity) return kInfinity;
  if (value == std::numeric_limits<T>::min()) return -kInfinity;
  if (value >= kInfinity - kEpoch) throw UnfitValue("is later than the warehouse's last date");
  return value + kEpoch;
}

std::int64_t time_of_day(std::string_view bytes) {
  const auto micros = whole<std::int64_t>(bytes);
  if (micros < 0 || micros > kMicrosPerDay) throw_malformed("a time lies outside the day");
  return micros;
}

std::string_view checked_text(std::string_view bytes) {
  if (!arrow::util::ValidateUTF8(bytes)) [[unlikely]] {
    throw UnfitValue("is not valid UTF-8");
  }
  return bytes;
}

// PostgreSQL's json, unlike its jsonb and the warehouse's JSON, takes half of a surrogate pair.
std::string_view checked_json(std::string_view text) {
  const auto surrogate_at = [&](std::size_t at) {
    std::uint32_t code = 0;
    const bool is_escape = at + 6 <= text.size() && text.substr(at, 2) == "\\u";
    return is_escape && absl::SimpleHexAtoi(text.substr(at + 2, 4), &code) ? code & 0xFC00U : 0;
  };
  constexpr std::uint32_t kHigh = 0xD800;
  constexpr std::uint32_t kLow = 0xDC00;
  for (auto at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at + 2)) {
    const std::uint32_t half = surrogate_at(at);
    if (half == kHigh && surrogate_at(at + 6) == kLow) {
      at += 6;
    } else if (half == kHigh || half == kLow) {
      throw UnfitValue("has half of a Unicode surrogate pair");
    }
  }
  return checked_text(text);
}

std::string_view jsonb_text(std::string_view bytes) {
  Reader reader(bytes);
  if (reader.read<std::uint8_t>() != 1) throw_malformed("a jsonb value has an unknown version");
  return checked_text(reader.rest());
}

// Arrow's interval counts nanoseconds and so ends at 292 years; text reaches as far as PostgreSQL does.
class IntervalText {
 public:
  std::string_view operator()(std::string_view bytes) {
    using Limits = std::numeric_limits<std::int64_t>;
    Reader reader(bytes);
    const auto micros = reader.read<std::int64_t>();
    const auto days = reader.read<std::int32_t>();
    const auto months = reader.read<std::int32_t>();
    reader.expect_end();
    if (micros == Limits::max() || micros == Limits::min()) throw UnfitValue("is infinite");
    return {text_.data(), std::format_to(text_.data(), "{} months {} days {} us", months, days, micros)};
  }

 private:
  std::array<char, 64> text_{};
};

// Appends what `convert` makes of each value.
template <class Builder, class Convert>
class Scalars final : public Decoder {
 public:
  Scalars(std::shared_ptr<arrow::Field> field, Convert convert)
      : field_(std::move(field)),
        builder_(field_->type(), arrow::default_memory_pool()),
        convert_(std::move(convert)) {}

  [[nodiscard]] std::shared_ptr<arrow::Field> field() const override { return field_; }
  void append(std::string_view bytes) override { require(builder_.Append(convert_(bytes))); }
  void append_null() override { require(builder_.AppendNull()); }
  std::shared_ptr<arrow::Array> finish() override { return require(builder_.Finish()); }

 private:
  std::shared_ptr<arrow::Field> field_;
  Builder builder_;
  Convert convert_;
};

template <class Builder, class Convert>
std::unique_ptr<Decoder> scalars(std::shared_ptr<arrow::DataType> type, Convert convert,
                                 std::shared_ptr<const arrow::KeyValueMetadata> metadata = nullptr) {
  return std::make_unique<Scalars<Builder, Convert>>(
      arrow::field("value", std::move(type), true, std::move(metadata)), std::move(convert));
}

// Naming the function in the type lets the compiler inline it.
template <class Builder, auto kConvert>
std::unique_ptr<Decoder> scalars(std::shared_ptr<arrow::DataType> type) {
  return scalars<Builder>(std::move(type), [](std::string_view bytes) { return kConvert(bytes); });
}

class Lists final : public Decoder {
 public:
  explicit Lists(std::unique_ptr<Decoder> elements)
      : elements_(std::move(elements)), type_(arrow::list(elements_->field())) {}

  [[nodiscard]] std::shared_ptr<arrow::Field> field() const override { return arrow::field("value", type_); }

  void append(std::string_view bytes) override {
    Reader reader(bytes);
    const auto dimensions = reader.read<std::uint32_t>();
    reader.bytes(8);  // Whether there are NULLs, and the elements' type.
    if (dimensions > 1) throw UnfitValue("is an array with more than one dimension");
    start_list(true);
    if (dimensions == 1) {
      const auto size = reader.read<std::uint32_t>();
      if (reader.read<std::int32_t>() != 1) throw UnfitValue("is an array whose first index is not 1");
      for (std::uint32_t i = 0; i < size; ++i, ++element_count_) {
        const Field element = read_field(reader);
        element.has_value() ? elements_->append(element.bytes) : elements_->append_null();
      }
    }
    reader.expect_end();
  }

  void append_null() override { start_list(false); }

  std::shared_ptr<arrow::Array> finish() override {
    require(offsets_.Append(std::exchange(element_count_, 0)));
    const std::int64_t length = present_.length();
    return std::make_shared<arrow::ListArray>(type_, length, require(offsets_.Finish()), elements_->finish(),
                                              require(present_.Finish()));
  }

 private:
  void start_list(bool present) {
    require(offsets_.Append(element_count_));
    require(present_.Append(present));
  }

  std::unique_ptr<Decoder> elements_;
  std::shared_ptr<arrow::DataType> type_;
  arrow::TypedBufferBuilder<std::int32_t> offsets_;
  arrow::TypedBufferBuilder<bool> present_;
  std::int32_t element_count_ = 0;
};

// Collects binary values and has the server print a batch at a time. That gives the same text as the
// copy for every type, an extension's too, while the log stays binary for all other columns.
class Printed final : public Decoder {
 public:
  Printed(Oid type, Printer printer) : type_(type), printer_(std::move(printer)) {}

  [[nodiscard]] std::shared_ptr<arrow::Field> field() const override {
    return arrow::field("value", arrow::utf8());
  }
  void append(std::string_view bytes) override { require(values_.Append(bytes)); }
  void append_null() override { require(values_.AppendNull()); }

  std::shared_ptr<arrow::Array> finish() override {
    const auto values = std::static_pointer_cast<arrow::BinaryArray>(require(values_.Finish()));
    std::vector<std::string_view> present;
    for (std::int64_t i = 0; i < values->length(); ++i) {
      if (values->IsValid(i)) present.push_back(values->GetView(i));
    }
    const std::vector<std::string> texts = printer_(type_, present);
    arrow::StringBuilder printed;
    std::size_t next = 0;
    for (std::int64_t i = 0; i < values->length(); ++i) {
      require(values->IsValid(i) ? printed.Append(checked_text(texts.at(next++))) : printed.AppendNull());
    }
    return require(printed.Finish());
  }

 private:
  Oid type_;
  Printer printer_;
  arrow::BinaryBuilder values_;
};

bool boolean(std::string_view bytes) { return whole<std::uint8_t>(bytes) != 0; }
float real4(std::string_view bytes) { return std::bit_cast<float>(whole<std::uint32_t>(bytes)); }
double real8(std::string_view bytes) { return std::bit_cast<double>(whole<std::uint64_t>(bytes)); }
std::string_view as_they_are(std::string_view bytes) { return bytes; }

std::unique_ptr<Decoder> decimals(int width, int scale) {
  return scalars<arrow::Decimal128Builder>(arrow::decimal128(width, scale), [=](std::string_view bytes) {
    const Int128 value = numeric_as_decimal(bytes, width, scale);
    return arrow::Decimal128(static_cast<std::int64_t>(value >> 64), static_cast<std::uint64_t>(value));
  });
}

std::unique_ptr<Decoder> uuids() {
  constexpr int kSize = 16;
  const auto checked = [](std::string_view bytes) {
    if (bytes.size() != kSize) throw_malformed("a uuid has the wrong length");
    return bytes;
  };
  return scalars<arrow::FixedSizeBinaryBuilder>(
      arrow::fixed_size_binary(kSize), checked,
      arrow::key_value_metadata({"ARROW:extension:name", "ARROW:extension:metadata"}, {"arrow.uuid", ""}));
}

std::unique_ptr<Decoder> enums(Labels& labels) {
  return scalars<arrow::StringBuilder>(arrow::utf8(), [&labels](std::string_view label) {
    if (!labels.contains(label)) labels.emplace(checked_text(label));
    return label;
  });
}

std::unique_ptr<Decoder> element_decoder(const ColumnPlan& column, const Printer& printer, Labels& labels) {
  using namespace arrow;  // NOLINT(google-build-using-namespace)
  constexpr auto kMicro = TimeUnit::MICRO;
  constexpr auto kTimestamp = since_1970<std::int64_t, kEpochMicros>;
  switch (column.sent_as_text ? Codec::kText : column.codec) {
    case Codec::kBoolean: return scalars<BooleanBuilder, postgres::boolean>(arrow::boolean());
    case Codec::kInt16: return scalars<Int16Builder, whole<std::int16_t>>(int16());
    case Codec::kInt32: return scalars<Int32Builder, whole<std::int32_t>>(int32());
    case Codec::kInt64: return scalars<Int64Builder, whole<std::int64_t>>(int64());
    case Codec::kUint32: return scalars<UInt32Builder, whole<std::uint32_t>>(uint32());
    case Codec::kFloat: return scalars<FloatBuilder, real4>(float32());
    case Codec::kDouble: return scalars<DoubleBuilder, real8>(float64());
    case Codec::kDecimal: return decimals(column.width, column.scale);
    case Codec::kNumericAsDouble: return scalars<DoubleBuilder, numeric_as_double>(float64());
    case Codec::kText: return scalars<StringBuilder, checked_text>(utf8());
    case Codec::kEnum: return enums(labels);
    case Codec::kJson: return scalars<StringBuilder, checked_json>(utf8());
    case Codec::kJsonb: return scalars<StringBuilder, jsonb_text>(utf8());
    case Codec::kBytes: return scalars<BinaryBuilder, as_they_are>(binary());
    case Codec::kUuid: return uuids();
    case Codec::kDate: return scalars<Date32Builder, since_1970<std::int32_t, kEpochDays>>(date32());
    case Codec::kTime: return scalars<Time64Builder, time_of_day>(time64(kMicro));
    case Codec::kTimestamp: return scalars<TimestampBuilder, kTimestamp>(timestamp(kMicro));
    case Codec::kTimestampTz: return scalars<TimestampBuilder, kTimestamp>(timestamp(kMicro, "UTC"));
    case Codec::kInterval: return scalars<StringBuilder>(utf8(), IntervalText());
    case Codec::kPrinted: return std::make_unique<Printed>(column.base_type, printer);
  }
  std::unreachable();
}

}  // namespace

UnfitValue::UnfitValue(std::string cause, bool fits_another_scale)
    : Error({.what = "cannot hold a value", .cause = std::move(cause)}),
      fits_another_scale_(fits_another_scale) {}

std::unique_ptr<Decoder> make_decoder(const ColumnPlan& column, const Printer& printer, Labels& labels) {
  arrow::util::InitializeUTF8();
  auto decoder = element_decoder(column, printer, labels);
  return column.is_list ? std::make_unique<Lists>(std::move(decoder)) : std::move(decoder);
}

}  // namespace headrace::postgres
