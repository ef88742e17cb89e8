#pragma once

#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace headrace::fuzz {

// Each target defines these two. `decode` must take every seed, and may throw nothing but Error.
[[nodiscard]] std::vector<std::string> seeds();
void decode(std::string_view input);

// Ends the program unless the condition holds.
void check(bool condition, std::source_location place = std::source_location::current());

// Several messages as one input. A separator, unlike lengths, lets a message grow and shrink by mutation.
[[nodiscard]] std::string join_messages(const std::vector<std::string>& messages);
[[nodiscard]] std::vector<std::string> split_messages(std::string_view input);

}  // namespace headrace::fuzz
