#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "cli/command.h"

namespace headrace::cli {

// Empty text is reported as absent.
using Value = std::variant<std::monostate, std::string, std::int64_t, double, std::vector<std::string>>;

template <class Number>
[[nodiscard]] Value number_value(const std::optional<Number>& number) {
  if (!number) return {};
  return static_cast<std::conditional_t<std::is_integral_v<Number>, std::int64_t, double>>(*number);
}

// Rows of our own, in any format.
struct Report {
  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
  // Columns that a table leaves out, because the command says the same in sentences.
  std::vector<std::string> for_programs;
};

// A table also leaves out the columns in which nothing stands.
void print(const Report& report, Format format, Output& output);

}  // namespace headrace::cli
