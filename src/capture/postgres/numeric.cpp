#include "capture/postgres/numeric.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <format>
#include <iterator>
#include <limits>
#include <string>

#include "capture/postgres/decoder.h"
#include "capture/postgres/wire.h"

namespace headrace::postgres {
namespace {

constexpr int kGroupDigits = 4;
constexpr int kGroupBase = 10'000;

enum class Sign : std::uint16_t {
  kPlus = 0,
  kMinus = 0x4000,
  kNaN = 0xC000,
  kInfinity = 0xD000,
  kMinusInfinity = 0xF000,
};

constexpr auto kPowers = [] {
  std::array<Int128, kDecimalDigits + 1> powers{1};
  for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}();

// Groups of four digits, most significant first and without zero groups at either end.
class Numeric {
 public:
  explicit Numeric(std::string_view bytes) {
    Reader reader(bytes);
    count_ = reader.read<std::uint16_t>();
    weight_ = reader.read<std::int16_t>();
    sign_ = static_cast<Sign>(reader.read<std::uint16_t>());
    reader.read<std::uint16_t>();  // How many digits PostgreSQL would show.
    groups_ = reader.bytes(2 * static_cast<std::size_t>(count_));
    reader.expect_end();
    if (sign_ != Sign::kPlus && sign_ != Sign::kMinus && sign_ != Sign::kNaN && !is_infinite()) {
      throw_malformed("a numeric has an unknown sign");
    }
    if (count_ > 0 && (group(0) == 0 || group(count_ - 1) == 0)) throw_malformed("a numeric is padded");
  }

  [[nodiscard]] Sign sign() const { return sign_; }
  [[nodiscard]] bool is_infinite() const { return sign_ == Sign::kInfinity || sign_ == Sign::kMinusInfinity; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] int group(int place) const {
    const int value = Reader(groups_.substr(2 * static_cast<std::size_t>(place))).read<std::uint16_t>();
    if (value >= kGroupBase) throw_malformed("a numeric has a digit out of range");
    return value;
  }
  // The number is its groups, read as an integer, times 10 to this power.
  [[nodiscard]] int exponent() const { return (weight_ + 1 - count_) * kGroupDigits; }
  // Negative if zeros follow the point. Requires: count() > 0.
  [[nodiscard]] int whole_digits() const {
    int digits = weight_ * kGroupDigits;
    for (int first = group(0); first > 0; first /= 10) ++digits;
    return digits;
  }

 private:
  int count_;
  int weight_;
  Sign sign_;
  std::string_view groups_;
};

}  // namespace

Int128 numeric_as_decimal(std::string_view bytes, int width, int scale) {
  const Numeric number(bytes);
  if (number.sign() == Sign::kNaN) throw UnfitValue("is NaN");
  if (number.is_infinite()) throw UnfitValue("is infinite");
  if (number.count() == 0) return 0;

  int last = number.group(number.count() - 1);
  int last_digits = kGroupDigits;
  for (; last % 10 == 0; last /= 10) --last_digits;
  const int exponent = number.exponent() + kGroupDigits - last_digits;
  if (-exponent > scale || number.whole_digits() > width - scale) [[unlikely]] {
    const int whole = std::max(number.whole_digits(), 0);
    const int fraction = std::max(-exponent, 0);
    throw UnfitValue(std::format("has {} digits before the point and {} after it", whole, fraction),
                     whole + fraction <= kDecimalDigits);
  }

  Int128 value = 0;
  for (int place = 0; place + 1 < number.count(); ++place) value = (value * kGroupBase) + number.group(place);
  const int shift = exponent + scale;
  value = ((value * kPowers[static_cast<std::size_t>(last_digits)]) + last) *
          kPowers[static_cast<std::size_t>(shift)];
  return number.sign() == Sign::kMinus ? -value : value;
}

double numeric_as_double(std::string_view bytes) {
  using Limits = std::numeric_limits<double>;
  const Numeric number(bytes);
  if (number.sign() == Sign::kNaN) return Limits::quiet_NaN();
  if (number.sign() == Sign::kInfinity) return Limits::infinity();
  if (number.sign() == Sign::kMinusInfinity) return -Limits::infinity();

  // Going through text rounds once, and correctly.
  thread_local std::string text;
  text = number.sign() == Sign::kMinus ? "-0" : "0";
  for (int place = 0; place < number.count(); ++place) {
    std::format_to(std::back_inserter(text), "{:04}", number.group(place));
  }
  std::format_to(std::back_inserter(text), "e{}", number.exponent());
  double value = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    throw UnfitValue("is out of range");
  }
  return value;
}

}  // namespace headrace::postgres
