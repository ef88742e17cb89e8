#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// How values are spelled in headrace.toml and on the command line.
namespace headrace {

// Replaces ${NAME} by the environment's value, and $${ by ${. Throws if a variable is unset.
[[nodiscard]] std::string expand_variables(std::string_view text);

// The TOML string that reads back, after expansion, as `text`.
[[nodiscard]] std::string toml_string(std::string_view text);

// "512MB", "1.5 GiB"
[[nodiscard]] std::optional<std::size_t> parse_bytes(std::string_view text);
// "90s", "1.5h", "7 days"
[[nodiscard]] std::optional<std::chrono::milliseconds> parse_duration(std::string_view text);

// The choice that takes the fewest edits to reach. Requires: a choice.
[[nodiscard]] std::string nearest(std::string_view word, std::span<const std::string> choices);

}  // namespace headrace
