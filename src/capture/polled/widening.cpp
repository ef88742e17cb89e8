#include "capture/polled/widening.h"

#include <algorithm>

namespace headrace {
namespace {

constexpr int kBigintDigits = 18;
constexpr int kSpareDigits = 3;

bool is_exact(const Type& type) { return type.is_integer() || type.is_decimal(); }

int whole_digits(const Type& type) {
  if (type.is_decimal()) return type.whole_digits();
  return type.name.ends_with("BIGINT") ? kBigintDigits + 2 : kBigintDigits / 2 + 1;
}

}  // namespace

bool holds(const Type& staged, const Type& found) {
  if (staged == found || staged == Type::text()) return true;
  if (staged == Type::real8()) return is_exact(found) || found.is_float();
  if (staged == Type::bigint() && found.is_integer())
    return found.name != "UBIGINT" && found != Type::hugeint();
  if (staged == Type::bigint())
    return found.is_decimal() && found.scale() == 0 && found.whole_digits() <= kBigintDigits;
  if (staged.is_decimal())
    return is_exact(found) && found.scale() <= staged.scale() && whole_digits(found) <= staged.whole_digits();
  // A time without an offset is in UTC.
  if (staged == Type::timestamptz()) return holds({"TIMESTAMP"}, found);
  return found.name == "DATE" && staged.name == "TIMESTAMP";
}

Type widened(const std::optional<Type>& staged, const Type& found) {
  Type before = staged.value_or(found.is_decimal() ? Type::decimal(1, 0) : found);
  if (staged && holds(before, found)) return before;
  if (is_exact(before) && found.is_decimal()) {
    const int scale = std::max(before.scale(), found.scale());
    const int whole = std::max(whole_digits(before), whole_digits(found));
    if (scale == 0 && whole <= kBigintDigits) return Type::bigint();
    if (whole + scale <= Type::kMostDigits)
      return Type::decimal(whole + scale + kSpareDigits <= kBigintDigits ? kBigintDigits : Type::kMostDigits,
                           scale);
  }
  if (holds(found, before)) return found;
  if (holds(Type::bigint(), before) && holds(Type::bigint(), found)) return Type::bigint();
  if (before.is_decimal() && found.is_integer()) return widened(found, before);
  return holds(Type::real8(), before) && holds(Type::real8(), found) && !(is_exact(before) && is_exact(found))
             ? Type::real8()
             : Type::text();
}

}  // namespace headrace
