#include <algorithm>

#include "cli/dispatch.h"
#include "pipeline/installation.h"
#include "project/values.h"

namespace headrace::cli {
namespace {

serve::Deadline deadline_after(const std::string& timeout) {
  const auto duration = parse_duration(timeout).or_else([&] { return parse_duration(timeout + "s"); });
  if (!duration) {
    throw UsageError({.what = "--timeout is not a duration", .fix = "write it as in 30s, 5m or 1h"});
  }
  const std::chrono::milliseconds longest = std::chrono::years(100);  // The clock overflows not far beyond.
  return std::chrono::steady_clock::now() + std::min(*duration, longest);
}

int start(const Invocation& invocation, Output& output) {
  const auto timeout = invocation.options.find("--timeout");
  const bool limited = timeout != invocation.options.end();
  if (const auto status =
          perform_in_run(invocation, output, limited ? deadline_after(timeout->second) : std::nullopt)) {
    return *status;
  }
  throw Error({.what = "timed out",
               .cause = "the warehouse has not caught up yet",
               .fix = "see how far it is with `headrace status`"});
}

int perform(Installation& installation, const Invocation& /*invocation*/, Output& /*output*/,
            const std::stop_token& stop) {
  installation.wait(stop);
  return kSuccess;
}

}  // namespace

Command wait_command() {
  return {.name = "wait",
          .summary = "Return once everything committed before this call is visible",
          .examples = {"headrace wait", "headrace wait --timeout 30s && ./export-report"},
          .options = {{.name = "--timeout",
                       .help = "Fail after this long (default: no limit)",
                       .value = "DURATION"}},
          .start = start,
          .perform = perform};
}

}  // namespace headrace::cli
