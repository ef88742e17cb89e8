#include "change/type.h"

#include <algorithm>
#include <array>
#include <format>

namespace headrace {

Type Type::decimal(int width, int scale) { return {std::format("DECIMAL({},{})", width, scale)}; }

bool Type::is_integer() const {
  constexpr std::array<std::string_view, 9> kIntegers{
      "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"};
  return std::ranges::contains(kIntegers, name);
}

bool Type::is_decimal() const { return name.starts_with("DECIMAL(") && name.ends_with(')'); }

int Type::scale() const { return is_decimal() ? std::stoi(name.substr(name.find(',') + 1)) : 0; }

bool Type::has_lookalikes() const {
  return name.contains("DOUBLE") || name.contains("FLOAT") || name.contains("INTERVAL");
}

}  // namespace headrace
