#include "capture/postgres/decoder.h"

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <format>
#include <limits>
#include <random>
#include <utility>

#include "bytes.h"
#include "change/arrow.h"

namespace headrace::postgres {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

// "-12.5" as the server sends it.
std::string numeric(std::string text) {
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

std::string int_array(int dimensions, int first_index) {
  std::string bytes = int32(dimensions) + int32(1) + int32(23);
  for (int i = 0; i < dimensions; ++i) bytes += int32(i == 0 ? 2 : 1) + int32(first_index);
  return bytes + sized(int32(7)) + int32(-1);
}

ColumnPlan decimal(int width, int scale) {
  return {.codec = Codec::kDecimal, .width = width, .scale = scale};
}
ColumnPlan int_list() { return {.codec = Codec::kInt32, .is_list = true}; }

std::string decode(const ColumnPlan& column, const std::string& bytes) {
  Labels labels;
  const auto decoder = make_decoder(column, nullptr, labels);
  decoder->append_null();
  decoder->append(bytes);
  const auto array = decoder->finish();
  EXPECT_TRUE(array->ValidateFull().ok() || column.codec == Codec::kTime);
  EXPECT_TRUE(array->IsNull(0));
  return require(array->GetScalar(1))->ToString();
}

struct Case {
  ColumnPlan column;
  std::string bytes;
  std::string text;
};

std::vector<Case> good_values() {
  return {
      {{.codec = Codec::kBoolean}, "\1", "true"},
      {{.codec = Codec::kInt16}, int16(-32768), "-32768"},
      {{.codec = Codec::kInt64}, int64(9'007'199'254'740'993), "9007199254740993"},
      {{.codec = Codec::kUint32}, int32(-1), "4294967295"},
      {{.codec = Codec::kDouble}, int64(0x3FF8'0000'0000'0000), "1.5"},
      {decimal(12, 2), numeric("-0.05"), "-0.05"},
      {decimal(12, 2), numeric("9999999999.99"), "9999999999.99"},
      {decimal(9, 0), numeric("100000000"), "100000000"},
      {{.codec = Codec::kNumericAsDouble}, numeric("-1234.5"), "-1234.5"},
      {{.codec = Codec::kText}, "重庆", "重庆"},
      {{.codec = Codec::kJsonb}, "\1[1]", "[1]"},
      {{.codec = Codec::kJson}, R"("\ud83d\ude00 \\ud800")", R"("\ud83d\ude00 \\ud800")"},
      {{.codec = Codec::kDate}, int32(-1), "1999-12-31"},
      {{.codec = Codec::kTime}, int64(1), "00:00:00.000001"},
      {{.codec = Codec::kTimestamp}, int64(1), "2000-01-01 00:00:00.000001"},
      {{.codec = Codec::kInterval}, int64(-5) + int32(3) + int32(14), "14 months 3 days -5 us"},
      {{.codec = Codec::kUuid}, "sixteen bytes ok", "sixteen bytes ok"},
      {int_list(), int_array(1, 1), "list<value: int32>[7, null]"},
  };
}

TEST(Decoder, ReadsValues) {
  for (const Case& value : good_values()) EXPECT_EQ(decode(value.column, value.bytes), value.text);
}

TEST(Decoder, RefusesWhatItWouldHaveToChange) {
  const std::vector<Case> cases{
      {decimal(12, 2), numeric("0.001"), "0 digits before the point and 3 after"},
      {decimal(12, 2), numeric("10000000000"), "11 digits before the point and 0 after"},
      {decimal(12, 2), int32(0) + int16(0xC000) + int16(0), "is NaN"},
      {decimal(12, 2), int32(0) + int16(0xD000) + int16(0), "is infinite"},
      {{.codec = Codec::kNumericAsDouble}, int16(1) + int16(100) + int32(0) + int16(1), "out of range"},
      {{.codec = Codec::kText}, "caf\xE9", "not valid UTF-8"},
      {{.codec = Codec::kJson}, R"("\ud800x")", "surrogate"},
      {{.codec = Codec::kTimestamp}, int64(std::numeric_limits<std::int64_t>::max() - 1), "last date"},
      {int_list(), int_array(2, 1), "more than one dimension"},
      {int_list(), int_array(1, 0), "first index"},
  };
  for (const Case& value : cases) {
    EXPECT_THAT([&] { decode(value.column, value.bytes); }, ThrowsMessage<UnfitValue>(HasSubstr(value.text)));
  }
}

TEST(Decoder, KeepsEveryDigitOfRandomDecimals) {
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-msc32-c,bugprone-random-generator-seed)
  const auto digits = [&](std::size_t most) {
    std::string text(random() % (most + 1), '0');
    for (char& digit : text) digit = random() % 3 == 0 ? '0' : static_cast<char>('0' + (random() % 10));
    return text;
  };
  for (int round = 0; round < 20'000; ++round) {
    const std::size_t width = 1 + (random() % kDecimalDigits);
    const std::size_t scale = random() % (width + 1);
    const std::string whole = digits(width - scale);
    const std::string fraction = digits(scale);
    const std::string sign = random() % 2 == 0 ? "-" : "";
    const std::string text = std::format("{}0{}.{}", sign, whole, fraction);
    const auto unscaled = require(arrow::Decimal128::FromString(
        std::format("{}0{}{}{}", sign, whole, fraction, std::string(scale - fraction.size(), '0'))));
    ASSERT_EQ(decode(decimal(static_cast<int>(width), static_cast<int>(scale)), numeric(text)),
              unscaled.ToString(static_cast<int>(scale)))
        << text;
  }
}

TEST(Decoder, DamagedValuesAreErrorsOrValidArrays) {
  std::mt19937 random(2);  // NOLINT(*-msc51-cpp,*-msc32-c,bugprone-random-generator-seed)
  int refused = 0;
  for (const Case& value : good_values()) {
    for (int round = 0; round < 2000; ++round) {
      try {
        decode(value.column, damaged(value.bytes, random));
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(refused, 10'000);
}

TEST(Decoder, ChoosesAScaleThatHoldsTheData) {
  for (int whole = 0; whole <= kDecimalDigits; ++whole) {
    for (int fraction = 0; whole + fraction <= kDecimalDigits; ++fraction) {
      EXPECT_GE(scale_for(whole, fraction), fraction);
      EXPECT_LE(scale_for(whole, fraction), kDecimalDigits - whole);
    }
  }
  EXPECT_EQ(scale_for(5, 2), 6);
}

}  // namespace
}  // namespace headrace::postgres
