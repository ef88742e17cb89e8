#include "pipeline/erase.h"

#include <algorithm>
#include <ranges>

#include "cli/dispatch.h"
#include "cli/output/report.h"
#include "cli/signals.h"

namespace headrace::cli {
namespace {

ErasureOrder order_of(const Invocation& invocation) {
  const std::vector<std::string>& words = invocation.arguments;
  const auto pairs = words | std::views::drop(1);
  if (pairs.empty() ||
      !std::ranges::all_of(pairs, [](const std::string& word) { return word.contains('='); }))
    throw UsageError(
        {.what = "erase needs a relation and a key", .fix = "write it as in `shop.customer id=42`"});
  ErasureOrder order{.relation = words[0], .keep_current = invocation.options.contains("--keep-current")};
  for (const std::string& word : pairs)
    order.key.emplace_back(word.substr(0, word.find('=')), word.substr(word.find('=') + 1));
  return order;
}

bool is_confirmed(const Invocation& invocation) { return invocation.options.contains("--yes"); }

void show(const std::vector<Erased>& lines, const Invocation& invocation, Output& output) {
  const std::map<Erased::Outcome, std::string> words{
      {Erased::Outcome::kErased, is_confirmed(invocation) ? "erased" : "to erase"},
      {Erased::Outcome::kRebuilt, is_confirmed(invocation) ? "rebuilt" : "to rebuild"},
      {Erased::Outcome::kKept, "kept"},
      {Erased::Outcome::kNotReached, "not reached"}};
  Report report{.columns = {"result", "place", "rows", "note"}};
  for (const Erased& line : lines)
    report.rows.push_back({words.at(line.outcome), line.place, number_value(line.rows), line.note});
  print(report, invocation.format(), output);
}

int start(const Invocation& invocation, Output& output) {
  const ErasureOrder order = order_of(invocation);
  if (const int status = perform_following(invocation, output); status != kSuccess) return status;
  if (!is_confirmed(invocation))
    throw Error(
        {.what = "nothing was erased", .cause = "that cannot be undone", .fix = "confirm with --yes"});
  restore_signals();
  const Project project = load_project(invocation, output, Purpose::kWarehouseOnly);
  std::vector<Erased> lines;
  Takeover(project, invocation).perform(output, [&] { lines = erase_key(project, order); });
  show(lines, invocation, output);
  return kSuccess;
}

// Only looks, so that a mistake is refused before `run` is disturbed.
int perform(Installation& installation, const Invocation& invocation, Output& output,
            const std::stop_token& stop) {
  const std::vector<Erased> lines = installation.foresee(order_of(invocation), stop);
  if (!is_confirmed(invocation)) show(lines, invocation, output);
  return kSuccess;
}

}  // namespace

Command erase_command() {
  return {.name = "erase",
          .summary = "Remove every trace of a deleted row from the warehouse, for good",
          .examples = {"headrace erase shop.customer id=42", "headrace erase shop.customer id=42 --yes",
                       "headrace erase shop.member club=7 number=12 --keep-current --yes"},
          .arity = Arity::kAny,
          .argument = {.name = "KEY",
                       .help = "SOURCE.TABLE or a history, then COLUMN=VALUE for each part of the key"},
          .options = {format_option(),
                      {.name = "--yes", .help = "Do it; without this, only show what would be erased"},
                      {.name = "--keep-current", .help = "The row still exists: erase only its past"}},
          .start = start,
          .perform = perform};
}

}  // namespace headrace::cli
