#include <absl/strings/str_split.h>

#include "cli/dispatch.h"
#include "cli/signals.h"

namespace headrace::cli {
namespace {

int start(const Invocation& invocation, Output& output) {
  const StopSignals signals;
  RunOptions options{.once = invocation.options.contains("--once")};
  if (const auto names = invocation.options.find("--drop-history"); names != invocation.options.end()) {
    options.drop_history = absl::StrSplit(names->second, ',');
  }
  const Project project = load_project(invocation, output);
  const serve::Lock lock = take_run_lock(project, invocation);
  Host::keep_running(project, options, signals.token());
  if (options.once && signals.token().stop_requested()) {
    throw Error(
        {.what = "interrupted before catching up", .fix = "run it again; it goes on from where it stopped"});
  }
  return kSuccess;
}

}  // namespace

Command run_command() {
  return {.name = "run",
          .summary = "Follow the sources and keep the models current, until stopped",
          .examples = {"headrace run", "headrace -C /srv/shop run --once"},
          .options = {{.name = "--once", .help = "Apply what has been committed so far, then exit"},
                      {.name = "--drop-history",
                       .help = "Confirm deleting these histories, which the project no longer asks for",
                       .value = "MODEL,..."}},
          .start = start};
}

}  // namespace headrace::cli
