#pragma once

#include <string_view>

namespace headrace {

// Marks a step at which recovery is tested. With HEADRACE_KILL_AT="STEP:N" the process kills itself
// the Nth time that it gets there.
void failpoint(std::string_view step);

}  // namespace headrace
