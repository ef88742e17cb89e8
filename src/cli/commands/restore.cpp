#include "pipeline/restore.h"

#include <format>

#include "cli/dispatch.h"
#include "cli/output/console.h"
#include "cli/output/text.h"

namespace headrace::cli {
namespace {

int start(const Invocation& invocation, Output& output) {
  const Project project = load_project(invocation, output, Purpose::kWarehouseOnly);
  const Takeover takeover(project, invocation);
  const Restoration restoration(project, std::filesystem::current_path() / invocation.arguments.at(0));
  const std::vector<Problem> obstacles = restoration.obstacles();
  for (const Problem& obstacle : obstacles) show_warning(output, obstacle);
  if (!obstacles.empty() && takeover.interrupts_run()) {
    throw Error({.what = "cannot restore that backup beside `headrace run`",
                 .cause = "`run` would refuse to go on with it",
                 .fix = "stop `run`, restore, and follow the warnings above"});
  }
  std::filesystem::path kept;
  takeover.perform(output, [&] { kept = restoration.install(); });

  for (const auto& [name, source] : restoration.catalog().sources) {
    if (source.position)
      output.result(std::format("restored {} as of {}\n", harmless(name), iso_8601(source.position->clock)));
  }
  if (!kept.empty()) output.result(std::format("kept the old warehouse as {}\n", harmless(kept.string())));
  return kSuccess;
}

}  // namespace

Command restore_command() {
  return {.name = "restore",
          .summary = "Replace the warehouse with a backup, and keep the old one beside it",
          .examples = {"headrace restore /backups/monday.duckdb"},
          .arity = Arity::kOne,
          .argument = {.name = "FILE", .help = "A file that `headrace backup` wrote"},
          .start = start};
}

}  // namespace headrace::cli
