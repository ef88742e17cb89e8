#pragma once

#include <string_view>

namespace headrace {

// Marks a step at which recovery is tested. With HEADRACE_KILL_AT="STEP:N" the process kills itself
// the Nth time that it gets there.
void failpoint(std::string_view step);

// Lets tests take, on a few rows, the paths that size otherwise chooses: HEADRACE_PATH="indexed" looks every
// row up in an index, and "bulk" treats every change as a large one and keeps no index.
enum class Path : unsigned char { kBySize, kIndexed, kBulk };
[[nodiscard]] Path forced_path();

}  // namespace headrace
