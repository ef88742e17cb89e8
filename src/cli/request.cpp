#include "cli/request.h"

#include <absl/strings/str_split.h>

#include <algorithm>
#include <format>
#include <utility>

namespace headrace::cli {

serve::Request to_request(const Invocation& invocation) {
  serve::Request request{HEADRACE_VERSION, invocation.command};
  for (const auto& [name, value] : invocation.options) request.push_back(std::format("{}={}", name, value));
  request.emplace_back();
  request.insert(request.end(), invocation.arguments.begin(), invocation.arguments.end());
  return request;
}

Invocation from_request(const serve::Request& request, const std::filesystem::path& folder) {
  if (request.empty() || request[0] != HEADRACE_VERSION) {
    throw Error({.what = "`headrace run` is version " HEADRACE_VERSION ", and this command is not",
                 .fix = "restart it with the same program"});
  }
  const Problem malformed{.what = "cannot read the request", .cause = "it is malformed"};
  const auto gap = std::ranges::find(request, "");
  if (gap == request.end() || gap - request.begin() < 2) throw Error(malformed);
  Invocation invocation{.folder = folder, .command = request[1], .arguments = {gap + 1, request.end()}};
  for (auto option = request.begin() + 2; option != gap; ++option) {
    invocation.options.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*option, absl::MaxSplits('=', 1))));
  }
  const auto command = std::ranges::find(commands(), invocation.command, &Command::name);
  if (command != commands().end() && command->arity == Arity::kOne && invocation.arguments.size() != 1) {
    throw Error(malformed);
  }
  return invocation;
}

}  // namespace headrace::cli
