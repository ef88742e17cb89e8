#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace headrace {

// A column type, spelled as the models' dialect prints it: "INTEGER", "DECIMAL(12,2)", "VARCHAR[]".
struct Type {
  std::string name;

  static constexpr int kMostDigits = 38;  // Of a decimal.

  static Type boolean() { return {"BOOLEAN"}; }
  static Type bigint() { return {"BIGINT"}; }
  static Type hugeint() { return {"HUGEINT"}; }
  static Type real8() { return {"DOUBLE"}; }
  static Type text() { return {"VARCHAR"}; }
  static Type timestamptz() { return {"TIMESTAMP WITH TIME ZONE"}; }
  static Type decimal(int width, int scale);
  // One of the few that a source's `types` setting may name, in any case.
  static std::optional<Type> parse(const std::string& written);

  [[nodiscard]] Type list() const { return {name + "[]"}; }
  [[nodiscard]] bool is_list() const { return name.ends_with("[]"); }
  // Requires: is_list().
  [[nodiscard]] Type element() const { return {name.substr(0, name.size() - 2)}; }

  [[nodiscard]] bool is_integer() const;
  [[nodiscard]] bool is_decimal() const;
  [[nodiscard]] bool is_float() const { return name == "DOUBLE" || name == "FLOAT"; }
  // Digits after the point; 0 unless is_decimal().
  [[nodiscard]] int scale() const;
  // Digits before the point. Requires: is_decimal().
  [[nodiscard]] int whole_digits() const;
  // Whether values can compare equal and still read differently: 0.0 and -0.0, 1 month and 30 days.
  [[nodiscard]] bool has_lookalikes() const;

  auto operator<=>(const Type&) const = default;
};

}  // namespace headrace
