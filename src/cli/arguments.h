#pragma once

#include <optional>

#include "cli/command.h"

namespace headrace::cli {

// Nothing if help or the version was asked for, and has been printed. Throws UsageError.
[[nodiscard]] std::optional<Invocation> parse_arguments(int count, const char* const* words, Output& output);

}  // namespace headrace::cli
