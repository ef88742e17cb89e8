#include "pipeline/check.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "capture/source.h"
#include "pipeline/explain.h"
#include "pipeline/resources.h"

namespace headrace {

CheckReport check_project(const Project& project) {
  CheckReport report;
  std::map<RelationName, KnownTable> tables;
  std::vector<std::string> unreachable;
  for (const SourceSettings& settings : project.sources) {
    try {
      const Inspection found =
          open_source(settings, source_options(project, project_identity(project)))->inspect();
      report.problems.insert(report.problems.end(), found.problems.begin(), found.problems.end());
      report.warnings.insert(report.warnings.end(), found.warnings.begin(), found.warnings.end());
      report.tables.insert(report.tables.end(), found.tables.begin(), found.tables.end());
      for (const Table& table : found.tables) tables[table.name] = {settings.name, table};
      for (const auto& [table, problem] : found.refused) {
        tables[table] = {settings.name};
        report.problems.push_back(problem);
      }
    } catch (const Error& error) {
      report.problems.push_back(error.problem());
      unreachable.push_back(settings.name);
    }
  }

  const std::unique_ptr<Engine> engine =
      open_engine({.memory_bytes = Resources(project).engine_bytes,
                   .spill_folder = project.state_folder() / "spill-check"});
  const std::unique_ptr<Binder> binder = engine->binder();
  // Nothing is known of an unreachable source's tables, so a model is not wrong to name any.
  for (const ModelSettings& model : unreachable.empty() ? std::vector<ModelSettings>{} : project.models) {
    try {
      for (const RelationName& name : binder->references({model.file, model.sql})) {
        if (std::ranges::any_of(unreachable,
                                [&](const std::string& source) { return name.schema.starts_with(source); }))
          tables[name];
      }
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): planning reports it.
    }
  }
  for (const ModelPlan& model : plan_models(*binder, tables, project.models)) {
    if (model.problem && !std::ranges::contains(report.problems, *model.problem))
      report.problems.push_back(*model.problem);
    if (!model.usable()) continue;
    report.models.push_back(explanation_of(model));
    if (!model.history || model.per_commit) continue;
    report.warnings.push_back(
        {.what = std::format("the history of {} is per epoch, and misses states between two epochs",
                             model.settings.name),
         .cause = model.stages.empty() ? model.reason : "a model that it reads is recomputed",
         .place = model.settings.file});
  }
  return report;
}

}  // namespace headrace
