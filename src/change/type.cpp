#include "change/type.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <format>

namespace headrace {

Type Type::decimal(int width, int scale) { return {std::format("DECIMAL({},{})", width, scale)}; }

std::optional<Type> Type::parse(const std::string& written) {
  const std::string name = absl::StrReplaceAll(absl::AsciiStrToUpper(written), {{" ", ""}});
  if (name == "TIMESTAMPTZ" || name == "TIMESTAMPWITHTIMEZONE") return Type::timestamptz();
  constexpr auto kPlain =
      std::to_array<std::string_view>({"VARCHAR", "BIGINT", "DOUBLE", "BOOLEAN", "DATE", "TIMESTAMP"});
  if (std::ranges::contains(kPlain, name)) return Type{name};
  std::string_view digits = name;
  if (!absl::ConsumePrefix(&digits, "DECIMAL(") || !absl::ConsumeSuffix(&digits, ")")) return std::nullopt;
  const std::pair<std::string_view, std::string_view> parts = absl::StrSplit(digits, absl::MaxSplits(',', 1));
  int width = 0;
  int scale = 0;
  const bool valid = absl::SimpleAtoi(parts.first, &width) && absl::SimpleAtoi(parts.second, &scale) &&
                     width >= 1 && width <= kMostDigits && scale >= 0 && scale <= width;
  return valid ? std::optional(Type::decimal(width, scale)) : std::nullopt;
}

bool Type::is_integer() const {
  constexpr std::array<std::string_view, 9> kIntegers{
      "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"};
  return std::ranges::contains(kIntegers, name);
}

bool Type::is_decimal() const { return name.starts_with("DECIMAL(") && name.ends_with(')'); }

int Type::scale() const { return is_decimal() ? std::stoi(name.substr(name.find(',') + 1)) : 0; }

int Type::whole_digits() const { return std::stoi(name.substr(name.find('(') + 1)) - scale(); }

bool Type::has_lookalikes() const {
  return name.contains("DOUBLE") || name.contains("FLOAT") || name.contains("INTERVAL");
}

}  // namespace headrace
