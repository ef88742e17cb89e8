#include <format>

#include "base/text.h"
#include "cli/dispatch.h"
#include "cli/output/report.h"
#include "cli/output/text.h"
#include "pipeline/installation.h"

namespace headrace::cli {
namespace {

std::string as_json(const Explanation& explanation) {
  const auto column = [](const Column& column) {
    return std::format(R"({{"name":{},"type":{}}})", json_string(column.name), json_string(column.type.name));
  };
  const auto step = [](const OperatorLine& line) {
    return std::format(R"({{"depth":{},"operator":{},"tier":{}}})", line.depth, json_string(line.text),
                       line.tier.empty() ? "null" : json_string(line.tier));
  };
  return std::format(
      R"({{"model":{},"strategy":{},"reason":{},"history":{},"reads":{},"columns":[{}],"plan":[{}]}})"
      "\n",
      json_string(explanation.model), json_string(explanation.strategy), json_string(explanation.reason),
      json_string(explanation.history), json_strings(explanation.reads),
      joined(explanation.columns, ",", column), joined(explanation.plan, ",", step));
}

Report as_rows(const Explanation& explanation) {
  Report report{.columns = {"model", "strategy", "reason", "history", "depth", "operator", "tier"}};
  const auto add = [&](Value depth, const std::string& text, const std::string& tier) {
    report.rows.push_back({explanation.model, explanation.strategy, explanation.reason, explanation.history,
                           std::move(depth), text, tier});
  };
  for (const OperatorLine& line : explanation.plan) add(std::int64_t{line.depth}, line.text, line.tier);
  if (explanation.plan.empty()) add({}, "", "");
  return report;
}

std::string as_text(const Explanation& explanation) {
  std::string text;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) text += std::format("{:<11}{}\n", label, harmless(value));
  };
  add("model", explanation.model);
  add("strategy", explanation.strategy);
  add("reason", explanation.reason);
  add("history", explanation.history);
  add("reads", joined(explanation.reads, ", "));
  add("columns", joined(explanation.columns, ", ",
                        [](const Column& column) { return column.name + " " + column.type.name; }));
  if (!explanation.plan.empty()) text += '\n';
  for (const OperatorLine& line : explanation.plan) {
    add(line.tier, std::string(2 * static_cast<std::size_t>(line.depth), ' ') + line.text);
  }
  return text;
}

int start(const Invocation& invocation, Output& output) {
  return perform_reading(invocation, output, Purpose::kAny);
}

int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& /*stop*/) {
  const Explanation explanation =
      installation.explain(load_project(invocation, output), invocation.arguments.at(0));
  switch (invocation.format()) {
    case Format::kTable: output.result(as_text(explanation)); break;
    case Format::kCsv: print(as_rows(explanation), Format::kCsv, output); break;
    case Format::kJson: output.result(as_json(explanation)); break;
  }
  return kSuccess;
}

}  // namespace

Command explain_command() {
  return {.name = "explain",
          .summary = "Show a model's plan, how it is refreshed, and why",
          .examples = {"headrace explain revenue", "headrace explain revenue --format json"},
          .arity = Arity::kOne,
          .argument = {.name = "MODEL", .help = "The name of its file, without .sql"},
          .options = {format_option()},
          .start = start,
          .perform = perform};
}

}  // namespace headrace::cli
