#include "pipeline/stops.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace headrace {

Stop make_stop(Problem problem, bool own, const std::optional<Stop>& earlier,
               const std::set<std::string>& sources, const Catalog& catalog) {
  Stop stop{std::move(problem), own, earlier ? earlier->at : std::map<std::string, Position>{}};
  if (earlier) return stop;
  for (const std::string& name : sources) {
    const auto source = catalog.sources.find(name);
    if (source != catalog.sources.end() && source->second.position)
      stop.at.emplace(name, *source->second.position);
  }
  return stop;
}

Problem waits_for(const ModelPlan& model, const RelationName& input) {
  return {.what = std::format("model {} is stale", model.settings.name),
          .cause = std::format("it waits for {}", input.text())};
}

Problem fails_on_rows(const ModelPlan& model, const Problem& error) {
  return {.what = std::format("model {} is stopped", model.settings.name),
          .cause = error.cause.substr(0, error.cause.find("\n\nLINE")),
          .fix = "correct the source's rows or the SELECT; the model then goes on by itself",
          .place = model.settings.file};
}

const Stop* stop_of(const Catalog& catalog, const RelationName& name) {
  if (const auto table = catalog.tables.find(name); table != catalog.tables.end() && table->second.stop)
    return &*table->second.stop;
  const auto model = catalog.models.find(name.name);
  return name.schema.empty() && model != catalog.models.end() && model->second.stop ? &*model->second.stop
                                                                                    : nullptr;
}

void require_none_stopped(const Catalog& catalog, const std::vector<Problem>& others) {
  std::vector<Problem> causes = others;
  std::vector<Problem> effects;
  const auto add = [&](const std::optional<Stop>& stop) {
    if (stop && !std::ranges::contains(causes, stop->problem))
      (stop->own ? causes : effects).push_back(stop->problem);
  };
  for (const auto& [name, table] : catalog.tables) add(table.stop);
  for (const auto& [name, model] : catalog.models) add(model.stop);
  // The causes come last, where a reader of a long message looks.
  effects.insert(effects.end(), causes.begin(), causes.end());
  if (effects.empty()) return;
  if (effects.size() == 1) throw Error(effects.front());
  throw Error({.what = "some tables or models are not current",
               .cause = joined(effects, "", [](const Problem& each) { return "\n" + each.text(); })});
}

}  // namespace headrace
