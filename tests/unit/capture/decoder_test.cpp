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

#include "change/arrow.h"
#include "sample_values.h"

namespace headrace::postgres {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string decode(const ColumnPlan& column, const std::string& bytes) {
  Labels labels;
  const auto decoder = make_decoder(column, nullptr, labels);
  decoder->append_null();
  decoder->append(bytes);
  const auto array = decoder->finish();
  EXPECT_TRUE(array->ValidateFull().ok());
  EXPECT_TRUE(array->IsNull(0));
  return require(array->GetScalar(1))->ToString();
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
      {int_list(), array_of(int32(7), 2), "more than one dimension"},
      {int_list(), array_of(int32(7), 1, 0), "first index"},
  };
  for (const Case& value : cases) {
    EXPECT_THAT([&] { decode(value.column, value.bytes); }, ThrowsMessage<UnfitValue>(HasSubstr(value.text)));
  }
}

TEST(Decoder, RefusesWhatNoServerSends) {
  const std::string odd_sign = int16(1) + int16(0) + int16(0x4001) + int16(0) + int16(7);
  const std::vector<Case> cases{
      {{.codec = Codec::kTime}, int64(-1), "outside the day"},
      {{.codec = Codec::kTime}, int64(kMicrosPerDay + 1), "outside the day"},
      {{.codec = Codec::kNumericAsDouble}, odd_sign, "unknown sign"},
      {decimal(12, 2), odd_sign, "unknown sign"},
  };
  for (const Case& value : cases) {
    EXPECT_THAT([&] { decode(value.column, value.bytes); }, ThrowsMessage<Error>(HasSubstr(value.text)));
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
