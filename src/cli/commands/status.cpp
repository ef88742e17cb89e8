#include <algorithm>

#include "cli/dispatch.h"
#include "cli/output/report.h"
#include "cli/output/text.h"
#include "pipeline/installation.h"

namespace headrace::cli {
namespace {

int start(const Invocation& invocation, Output& output) {
  return perform_reading(invocation, output, Purpose::kAny);
}

int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& /*stop*/) {
  const Status status = installation.status();
  std::vector<Problem> problems;
  const auto noted = [&](const std::optional<Problem>& problem) -> Value {
    if (!problem) return {};
    if (!std::ranges::contains(problems, *problem)) problems.push_back(*problem);
    return problem->text();
  };
  Report report{
      .columns = {"kind", "name", "state", "rows", "position", "lag_seconds", "lag_bytes", "retained_bytes",
                  "transport_lag_bytes", "apply_lag_bytes", "last_commit", "problem"},
      .for_programs = {"problem"}};
  if (std::ranges::none_of(status.sources,
                           [](const SourceStatus& each) { return each.apply_lag_bytes.has_value(); })) {
    report.for_programs = {"problem", "transport_lag_bytes", "apply_lag_bytes"};
  }
  for (const SourceStatus& source : status.sources) {
    report.rows.push_back({"source", source.name, source.state, Value(), source.position,
                           number_value(source.lag_seconds), number_value(source.lag_bytes),
                           number_value(source.retained_bytes), number_value(source.transport_lag_bytes),
                           number_value(source.apply_lag_bytes),
                           source.last_commit.transform(iso_8601).value_or(""), noted(source.problem)});
  }
  for (const RelationStatus& relation : status.relations) {
    report.rows.push_back({relation.kind, relation.name, relation.state, relation.rows, relation.position,
                           number_value(relation.lag_seconds), Value(), Value(), Value(), Value(), Value(),
                           noted(relation.problem)});
  }
  print(report, invocation.format(), output);
  if (invocation.format() == Format::kTable) {
    for (const Problem& problem : problems) output.result("\n" + harmless_lines(problem.text()) + "\n");
  }
  return kSuccess;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show the state, position, lag and errors of every source, table and model",
          .examples = {"headrace status", "headrace status --format json"},
          .options = {format_option()},
          .start = start,
          .perform = perform};
}

}  // namespace headrace::cli
