#pragma once

#include <filesystem>

#include "cli/command.h"
#include "serve/control.h"

// A command on its way over the control socket: the version, the command, each option as NAME=VALUE, an
// empty word, and the arguments.
namespace headrace::cli {

[[nodiscard]] serve::Request to_request(const Invocation& invocation);
// Throws if the request is malformed or from another version.
[[nodiscard]] Invocation from_request(const serve::Request& request, const std::filesystem::path& folder);

}  // namespace headrace::cli
