#include "pipeline/detach.h"

#include <algorithm>
#include <filesystem>
#include <format>

#include "base/log.h"
#include "base/text.h"
#include "pipeline/pipeline.h"
#include "pipeline/stops.h"

namespace headrace {

std::vector<std::string> detach_source(const Project& project, const std::string& source) {
  if (!std::ranges::contains(project.sources, source, &SourceSettings::name)) {
    throw Error({.what = "cannot detach that source",
                 .cause = "headrace.toml has none of that name",
                 .fix = "choose from " +
                        joined(project.sources, ", ", [](const SourceSettings& each) { return each.name; })});
  }
  Plant plant(project, std::filesystem::exists(project.warehouse.file) ? Access::kWrite : Access::kRead);
  std::vector<std::string> removed =
      std::ranges::find(plant.sources, source, &SourceLink::name)->source->detach();

  const Catalog& catalog = plant.store.catalog();
  if (!catalog.sources.contains(source)) return removed;
  const Problem detached{.what = std::format("source {} is detached", source),
                         .cause = "its log is no longer kept for this project",
                         .fix = "`headrace run` copies it again, if headrace.toml still has it"};
  CatalogEdit edit;
  edit.sources.emplace(source, catalog.sources.at(source)).first->second->identity.clear();
  for (auto [name, table] : catalog.tables) {
    if (table.source != source) continue;
    table.stop = make_stop(detached, true, table.stop, {source}, catalog);
    table.fresh.reset();
    edit.tables.emplace(name, table);
  }
  for (auto [name, model] : catalog.models) {
    if (!model.sources.contains(source)) continue;
    model.stop = make_stop(detached, false, model.stop, model.sources, catalog);
    edit.models.emplace(name, model);
  }
  plant.store.commit(*plant.sessions.borrow(), edit);
  return removed;
}

void forget_detached_sources(Plant& plant) {
  const Catalog& catalog = plant.store.catalog();
  CatalogEdit edit;
  for (const auto& [source, record] : catalog.sources) {
    if (std::ranges::contains(plant.sources, source, &SourceLink::name)) continue;
    bool is_read = false;
    for (const auto& [name, table] : catalog.tables) {
      if (table.source != source) continue;
      is_read = is_read || plant.models.reads(name);
      if (plant.models.reads(name)) continue;
      log::info("{} is no longer followed, and leaves the warehouse", name.text());
      edit.tables[name] = std::nullopt;
    }
    if (!is_read) edit.sources[source] = std::nullopt;
  }
  if (!edit.empty()) plant.models.revise(edit);
}

}  // namespace headrace
