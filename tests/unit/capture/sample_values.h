#pragma once

#include <string>
#include <vector>

#include "bytes.h"
#include "capture/postgres/column_plan.h"

// Binary values as the server sends them.
namespace headrace::postgres {

// "-12.5" as the server sends it.
inline std::string numeric(std::string text) {
  const bool negative = text.starts_with('-');
  if (negative) text.erase(0, 1);
  std::string whole = text.substr(0, text.find('.'));
  std::string fraction = text.contains('.') ? text.substr(whole.size() + 1) : "";
  whole.insert(0, (4 - (whole.size() % 4)) % 4, '0');
  fraction.append((4 - (fraction.size() % 4)) % 4, '0');
  std::string digits = whole + fraction;
  int weight = static_cast<int>(whole.size() / 4) - 1;
  for (; digits.starts_with("0000"); --weight) digits.erase(0, 4);
  while (digits.ends_with("0000")) digits.resize(digits.size() - 4);
  std::string bytes =
      int16(static_cast<int>(digits.size() / 4)) + int16(weight) + int16(negative ? 0x4000 : 0) + int16(0);
  for (std::size_t at = 0; at < digits.size(); at += 4) bytes += int16(std::stoi(digits.substr(at, 4)));
  return bytes;
}

// The element, and a NULL.
inline std::string array_of(std::string_view element, int dimensions = 1, int first_index = 1) {
  std::string bytes = int32(dimensions) + int32(1) + int32(23);
  for (int i = 0; i < dimensions; ++i) bytes += int32(i == 0 ? 2 : 1) + int32(first_index);
  return bytes + sized(element) + int32(-1);
}

inline ColumnPlan decimal(int width, int scale) {
  return {.codec = Codec::kDecimal, .width = width, .scale = scale};
}
inline ColumnPlan int_list() { return {.codec = Codec::kInt32, .is_list = true}; }

struct Case {
  ColumnPlan column;
  std::string bytes;
  std::string text;
};

inline std::vector<Case> good_values() {
  return {
      {{.codec = Codec::kBoolean}, "\1", "true"},
      {{.codec = Codec::kInt16}, int16(-32768), "-32768"},
      {{.codec = Codec::kInt64}, int64(9'007'199'254'740'993), "9007199254740993"},
      {{.codec = Codec::kUint32}, int32(-1), "4294967295"},
      {{.codec = Codec::kFloat}, int32(0x3FC0'0000), "1.5"},
      {{.codec = Codec::kDouble}, int64(0x3FF8'0000'0000'0000), "1.5"},
      {decimal(12, 2), numeric("-0.05"), "-0.05"},
      {decimal(12, 2), numeric("9999999999.99"), "9999999999.99"},
      {decimal(9, 0), numeric("100000000"), "100000000"},
      {{.codec = Codec::kNumericAsDouble}, numeric("-1234.5"), "-1234.5"},
      {{.codec = Codec::kText}, "重庆", "重庆"},
      {{.codec = Codec::kEnum}, "small", "small"},
      {{.codec = Codec::kBytes}, "raw", "raw"},
      {{.codec = Codec::kJsonb}, "\1[1]", "[1]"},
      {{.codec = Codec::kJson}, R"("\ud83d\ude00 \\ud800")", R"("\ud83d\ude00 \\ud800")"},
      {{.codec = Codec::kDate}, int32(-1), "1999-12-31"},
      {{.codec = Codec::kTime}, int64(1), "00:00:00.000001"},
      {{.codec = Codec::kTimestamp}, int64(1), "2000-01-01 00:00:00.000001"},
      {{.codec = Codec::kTimestampTz}, int64(-1), "1999-12-31 23:59:59.999999Z"},
      {{.codec = Codec::kInterval}, int64(-5) + int32(3) + int32(14), "14 months 3 days -5 us"},
      {{.codec = Codec::kUuid}, "sixteen bytes ok", "sixteen bytes ok"},
      {int_list(), array_of(int32(7)), "list<value: int32>[7, null]"},
  };
}

}  // namespace headrace::postgres
