#include "pipeline/detach.h"

#include <format>

#include "cli/command.h"
#include "cli/dispatch.h"

namespace headrace::cli {
namespace {

int start(const Invocation& invocation, Output& output) {
  const Project project = load_project(invocation, output);
  const serve::Lock lock = take_run_lock(project, invocation);
  const std::vector<std::string> removed = detach_source(project, invocation.arguments.at(0));
  for (const std::string& each : removed) output.result(std::format("removed {}\n", each));
  if (removed.empty()) output.result("the source holds nothing of this project's\n");
  return kSuccess;
}

}  // namespace

Command detach_command() {
  return {.name = "detach",
          .summary = "Remove this project's slot and publication from a source",
          .examples = {"headrace detach shop"},
          .arity = Arity::kOne,
          .argument = {.name = "SOURCE", .help = "The source's name in headrace.toml"},
          .start = start};
}

}  // namespace headrace::cli
