#include "pipeline/preflight.h"

#include <algorithm>
#include <format>

#include "base/log.h"
#include "base/text.h"

namespace headrace {

void guard_what_is_stored(const Project& project, const Catalog& catalog, const RunOptions& options,
                          std::vector<Problem>& problems) {
  for (const auto& [name, record] : catalog.models) {
    const auto model = std::ranges::find(project.models, name, &ModelSettings::name);
    if (!record.settings.history || record.relations.empty() ||
        std::ranges::contains(options.drop_history, name) ||
        (model != project.models.end() && model->history)) {
      continue;
    }
    problems.push_back(
        {.what = std::format("the history of {} would be lost", name),
         .cause = "the warehouse has it, and the project no longer asks for it; it cannot be rebuilt",
         .fix = std::format(
             "put the model and `history = true` back, or confirm with `headrace run --drop-history {}`",
             name)});
  }
  for (const SourceSettings& source : project.sources) {
    const auto stored = catalog.sources.find(source.name);
    if (source.capture == Capture::kLog || stored == catalog.sources.end()) continue;
    // Only a log has an origin.
    const SourceRecord& record = stored->second;
    if (record.identity.empty() || !record.position || record.position->origin.empty()) continue;
    problems.push_back(
        {.what = std::format("source {} was followed through its log", source.name),
         .cause = "its database would keep that log for us without end",
         .fix = std::format("run `headrace detach {}` with the old settings first; histories are kept",
                            source.name),
         .place = source.place});
  }
  for (const auto& [name, record] : catalog.sources) {
    if (std::ranges::contains(project.sources, name, &SourceSettings::name) || !record.position ||
        record.identity.empty())
      continue;
    problems.push_back(
        {.what = std::format("source {} is missing from headrace.toml", name),
         .cause = "its tables would be dropped, and a database would keep its log for us without end",
         .fix = std::format("put it back; to remove it, run `headrace detach {}` first", name)});
  }
}

std::map<std::string, Inspection> preflight(Plant& plant, const RunOptions& options) {
  const Catalog& catalog = plant.store.catalog();
  std::vector<Problem> problems;
  guard_what_is_stored(plant.project, catalog, options, problems);

  std::map<std::string, Inspection> inspections;
  std::map<RelationName, KnownTable> tables = known_tables(catalog);
  bool first_run = false;
  for (const SourceLink& link : plant.sources) {
    const auto stored = catalog.sources.find(link.name);
    const bool started = stored != catalog.sources.end() && stored->second.position;
    first_run = first_run || !started;
    try {
      const Inspection& found = inspections[link.name] = link.source->inspect();
      problems.insert(problems.end(), found.problems.begin(), found.problems.end());
      for (const Problem& warning : found.warnings)
        log::write(started ? log::Level::kDebug : log::Level::kWarning, warning.text());
      for (const Table& table : found.tables) tables[table.name] = {link.name, table};
      for (const auto& [table, problem] : found.refused) {
        tables.try_emplace(table, KnownTable{link.name});
        if (!catalog.tables.contains(table)) problems.push_back(problem);
      }
    } catch (const Error& error) {
      if (!started || options.once || error.problem().retry != Retry::kLater) throw;
    }
  }
  // Later on, a model that does not bind stops alone, and the rest stay fresh.
  if (first_run && !plant.project.models.empty()) {
    for (const ModelPlan& model : plan_models(*plant.engine->binder(), tables, plant.project.models)) {
      if (model.problem && !std::ranges::contains(problems, *model.problem))
        problems.push_back(*model.problem);
    }
  }
  if (problems.size() == 1) throw Error(problems.front());
  if (problems.empty()) return inspections;
  throw Error({.what = std::format("cannot start, for {} reasons", problems.size()),
               .cause = joined(problems, "", [](const Problem& each) { return "\n" + each.text(); })});
}

}  // namespace headrace
