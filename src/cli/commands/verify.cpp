#include <algorithm>
#include <format>

#include "cli/dispatch.h"
#include "cli/output/report.h"
#include "cli/output/text.h"
#include "pipeline/installation.h"

namespace headrace::cli {
namespace {

std::string verdict(const Comparison& comparison) {
  if (!comparison.failed) return "ok";
  return comparison.missing + comparison.unexpected > 0 ? "differs" : "failed";
}

int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& stop) {
  std::vector<Comparison> comparisons = installation.verify(invocation.arguments, stop);
  if (invocation.options.contains("--repair")) {
    std::vector<std::string> differing;
    for (const Comparison& comparison : comparisons) {
      if (!comparison.failed) continue;
      differing.push_back(comparison.relation);
      output.message(std::format("repairing {}: {} rows missing, {} unexpected\n",
                                 harmless(comparison.relation), comparison.missing, comparison.unexpected));
    }
    if (!differing.empty()) {
      installation.resync(differing, stop);
      comparisons = installation.verify(invocation.arguments, stop);
    }
  }
  Report report{.columns = {"relation", "result", "rows", "missing", "unexpected", "differing_keys", "note"},
                .for_programs = {"differing_keys"}};
  std::string differences;
  for (const Comparison& comparison : comparisons) {
    report.rows.push_back({comparison.relation, verdict(comparison), comparison.rows, comparison.missing,
                           comparison.unexpected, comparison.differing_keys, comparison.note});
    if (!comparison.differing_keys.empty())
      differences += std::format("\n{} differs at:\n", harmless(comparison.relation));
    for (const std::string& key : comparison.differing_keys)
      differences += std::format("  {}\n", harmless(key));
  }
  print(report, invocation.format(), output);
  if (invocation.format() == Format::kTable) output.result(differences);
  return std::ranges::any_of(comparisons, &Comparison::failed) ? kFailure : kSuccess;
}

}  // namespace

Command verify_command() {
  return {
      .name = "verify",
      .summary = "Compare staged tables with their source, and models with their SELECT",
      .examples = {"headrace verify", "headrace verify shop.orders revenue --format json"},
      .arity = Arity::kAny,
      .argument = {.name = "RELATION", .help = "SOURCE.TABLE or MODEL (default: all of them)"},
      .options = {format_option(), {.name = "--repair", .help = "Resync what differs, and compare again"}},
      .start = perform_following,
      .perform = perform};
}

}  // namespace headrace::cli
