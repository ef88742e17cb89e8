#include "pipeline/check.h"

#include "cli/output/console.h"
#include "cli/output/report.h"

namespace headrace::cli {
namespace {

Report as_rows(const CheckReport& check, Format format) {
  Report report{.columns = {"kind", "name", "strategy", "history", "detail", "fix", "place"}};
  for (const Table& table : check.tables) {
    report.rows.push_back({"table", table.name.text(), "", "", "", "", ""});
  }
  for (const Explanation& model : check.models) {
    report.rows.push_back({"model", model.model, model.strategy, model.history, model.reason, "", ""});
  }
  if (format == Format::kTable) return report;
  const auto add = [&](const char* kind, const Problem& problem) {
    report.rows.push_back({kind, "", "", "", Problem{.what = problem.what, .cause = problem.cause}.text(),
                           problem.fix, problem.place});
  };
  for (const Problem& warning : check.warnings) add("warning", warning);
  for (const Problem& problem : check.problems) add("error", problem);
  return report;
}

int start(const Invocation& invocation, Output& output) {
  CheckReport check;
  const Project project = read_project(invocation.folder, check.problems);
  if (check.problems.empty()) check = check_project(project);
  print(as_rows(check, invocation.format()), invocation.format(), output);
  for (const Problem& warning : check.warnings) show_warning(output, warning);
  for (const Problem& problem : check.problems) show_error(output, problem);
  if (!check.problems.empty()) return kFailure;
  output.message("The project is ready to run.\n");
  return kSuccess;
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "Report every problem, and how each model will be refreshed; changes nothing",
          .examples = {"headrace check", "headrace -C /srv/shop check --format json"},
          .options = {format_option()},
          .start = start};
}

}  // namespace headrace::cli
