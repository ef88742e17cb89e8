#pragma once

#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "change/events.h"
#include "change/type.h"

namespace arrow {
class Array;
class ArrayBuilder;
}  // namespace arrow

namespace headrace {

// Builds a column of one Type from loosely typed values. An `add` returns false, and adds nothing, unless
// the type holds the value exactly.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(Type type);
  ColumnBuilder(ColumnBuilder&&) noexcept;
  ColumnBuilder& operator=(ColumnBuilder&&) noexcept;
  ~ColumnBuilder();

  void add_null();
  [[nodiscard]] bool add_integer(std::int64_t value);
  // As a decimal, it counts with the fifteen digits that a double is sure of.
  [[nodiscard]] bool add_real(double value);
  [[nodiscard]] bool add_text(std::string_view value);
  [[nodiscard]] bool add_bytes(std::string_view value);
  // Since 1970, in UTC.
  [[nodiscard]] bool add_instant(Micros value);
  // Since midnight. Only text holds one outside the day.
  [[nodiscard]] bool add_time_of_day(Micros value);

  [[nodiscard]] std::shared_ptr<arrow::Array> finish();

 private:
  enum class Kind : std::uint8_t { kInteger, kReal, kDecimal, kBoolean, kDate, kTimestamp, kBytes, kText };

  template <class Builder, class Value>
  bool put(const Value& value);
  bool add_decimal(std::string_view digits);

  Type type_;
  Kind kind_ = Kind::kText;
  std::int64_t largest_ = std::numeric_limits<std::int64_t>::max();
  int scale_ = 0;
  int width_ = 0;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
};

[[nodiscard]] Batch finish_batch(std::vector<ColumnBuilder>& columns);

}  // namespace headrace
