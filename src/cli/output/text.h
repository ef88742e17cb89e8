#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::cli {

// Spells out the characters that would move a terminal's cursor or reorder its line: \n, \x1b, \u202e.
[[nodiscard]] std::string harmless(std::string_view text);
// The same, but lines stay lines.
[[nodiscard]] std::string harmless_lines(std::string_view text);

// How many of a terminal's columns the text takes.
[[nodiscard]] std::size_t display_width(std::string_view text);

[[nodiscard]] std::string json_string(std::string_view text);
[[nodiscard]] std::string json_strings(const std::vector<std::string>& texts);

}  // namespace headrace::cli
