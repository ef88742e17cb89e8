#include "maintain/model_plan.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>
#include <ranges>

#include "base/text.h"
#include "plan/rewrite/rewrite.h"
#include "schedule/graph.h"

namespace headrace {
namespace {

// Operators in one statement; shared subqueries count each time they are printed.
constexpr std::size_t kLargestPlan = 5000;

bool same_name(const RelationName& left, const RelationName& right) {
  return absl::EqualsIgnoreCase(left.schema, right.schema) && absl::EqualsIgnoreCase(left.name, right.name);
}

[[noreturn]] void refuse(const ModelSettings& model, std::string cause, std::string fix) {
  throw Error({.what = "cannot keep model " + model.name,
               .cause = std::move(cause),
               .fix = std::move(fix),
               .place = model.place});
}

std::vector<std::size_t> places_of(const ModelPlan& model, const std::vector<std::string>& names,
                                   const char* setting) {
  std::vector<std::size_t> places;
  for (const std::string& name : names) {
    const auto found = std::ranges::find_if(
        model.columns, [&](const Column& each) { return absl::EqualsIgnoreCase(each.name, name); });
    if (found == model.columns.end()) {
      refuse(model.settings,
             std::format("its `{}` names {}, which the SELECT does not return", setting, quote_name(name)),
             "choose from " + joined(model.columns, ", ", [](const Column& each) { return each.name; }));
    }
    places.push_back(static_cast<std::size_t>(found - model.columns.begin()));
  }
  return places;
}

void plan_history(ModelPlan& model) {
  const std::vector<std::size_t> key = places_of(model, model.settings.key, "key");
  if (!model.settings.history) return;
  for (const Column& column : model.columns) {
    for (const Column& added : plan::version_columns()) {
      if (!absl::EqualsIgnoreCase(column.name, added.name)) continue;
      refuse(model.settings,
             std::format("it returns {}, a column that its history adds", quote_name(column.name)),
             std::format("rename it in {}, as in `{} AS source_{}`", model.settings.file, added.name,
                         added.name));
    }
  }
  model.history = {key, places_of(model, model.settings.overwrite, "overwrite")};
  model.text += std::format("\nhistory {} / {}", joined(model.settings.key, ", "),
                            joined(model.settings.overwrite, ", "));
}

// Returns why the model cannot be incremental, or nothing.
std::string plan_stages(Binder& binder, ModelPlan& model, const BoundSelect& bound,
                        const std::function<plan::Plan(const plan::Plan&)>& push_down) {
  if (!bound.time_dependence.empty())
    return std::format("it uses {}, so its result changes by itself", bound.time_dependence);
  if (!bound.plan) return bound.why_no_plan;
  const plan::Plan pruned = push_down(plan::prune(plan::normalize(bound.plan)));
  const plan::Plan ordered = plan::make_deterministic(pruned);
  const std::vector<plan::Stage> stages = plan::split_into_stages(ordered, model.settings.name);
  const bool needs_order = ordered != pruned || !model.pulls.empty();
  constexpr const char* kTooLarge = "its plan repeats shared subqueries too often; make models of them";
  if (needs_order && ordered->size > kLargestPlan) return kTooLarge;
  try {
    std::string text;
    for (const plan::Stage& stage : stages) {
      if (stage.plan->size > kLargestPlan) return kTooLarge;
      text += binder.spell(plan::whole_stage(stage)) + "\n";
    }
    if (needs_order) model.ordered = ordered;
    if (model.settings.refresh == Refresh::kRecompute) return "its settings say refresh = \"recompute\"";
    model.stages = stages;
    model.text = text;
    return "";
  } catch (const Error& error) {
    const std::string& cause = error.problem().cause;
    return std::format("it uses a form that the planner does not know ({})",
                       cause.substr(0, cause.find('\n')));
  }
}

class Planner {
 public:
  Planner(Binder& binder, const std::map<RelationName, KnownTable>& tables,
          const std::vector<ModelSettings>& models)
      : binder_(&binder), tables_(&tables) {
    for (const ModelSettings& settings : models) models_.push_back({.settings = settings});
  }

  std::vector<ModelPlan> plan() && {
    Graph parents(models_.size());
    for (std::size_t i = 0; i < models_.size(); ++i)
      attempt(models_[i], [&] { parents[i] = find_reads(models_[i]); });
    break_cycles(parents);
    const std::vector<std::size_t> order = parents_first(parents);
    for (const std::size_t i : order) attempt(models_[i], [&] { bind(models_[i]); });
    for (const std::size_t i : order | std::views::reverse) {
      ModelPlan& model = models_[i];
      if (model.history && model.per_commit) model.timing = plan::Timing::kTimed;
      if (model.timing != plan::Timing::kTimed) continue;
      for (const std::size_t parent : parents[i]) models_[parent].timing = plan::Timing::kTimed;
    }
    std::vector<ModelPlan> sorted;
    sorted.reserve(order.size());
    for (const std::size_t i : order) sorted.push_back(std::move(models_[i]));
    return sorted;
  }

 private:
  template <class Step>
  static void attempt(ModelPlan& model, Step step) {
    try {
      if (!model.problem) step();
    } catch (const Error& error) {
      model.problem = error.problem();
    }
  }

  // Names that mean nothing are left for the binder, which says where they stand and what is near.
  std::vector<std::size_t> find_reads(ModelPlan& model) {
    std::vector<std::size_t> parents;
    for (const RelationName& written : binder_->references({model.settings.file, model.settings.sql})) {
      const auto named = [&](const RelationName& name) { return same_name(name, written); };
      const auto table = std::ranges::find_if(*tables_, named, [](const auto& entry) { return entry.first; });
      const auto other = std::ranges::find_if(models_, named, &ModelPlan::name);
      if (std::ranges::any_of(model.reads, named)) continue;
      if (table != tables_->end()) {
        model.reads.push_back(table->first);
      } else if (other != models_.end()) {
        model.reads.push_back(other->name());
        parents.push_back(static_cast<std::size_t>(other - models_.begin()));
      } else {
        unknown_[model.settings.name] = written;
      }
    }
    return parents;
  }

  void break_cycles(Graph& parents) {
    for (auto cycle = find_cycle(parents); !cycle.empty(); cycle = find_cycle(parents)) {
      const auto name = [&](std::size_t i) { return models_[i].settings.name; };
      const Problem problem{.what = "models read each other in a cycle",
                            .cause = joined(cycle, " reads ", name) + " reads " + name(cycle.front()),
                            .fix = "remove one of these references; a source's table is named SOURCE.TABLE",
                            .place = models_[cycle.front()].settings.file};
      for (const std::size_t member : cycle) {
        models_[member].problem = problem;
        parents[member].clear();
      }
    }
  }

  void declare(const RelationName& name, const std::vector<Column>& columns,
               const std::optional<std::vector<std::size_t>>& key) {
    if (declared_.insert(name).second)
      binder_->declare(
          name, columns,
          key ? std::vector<std::vector<std::size_t>>(1, *key) : std::vector<std::vector<std::size_t>>{});
  }

  void declare(const Table& table) {
    declare(table.name, visible(table.columns), table.key.empty() ? std::nullopt : std::optional(table.key));
  }

  void declare_inputs(ModelPlan& model) {
    model.per_commit = true;
    for (const RelationName& name : model.reads) {
      if (const auto table = tables_->find(name); table != tables_->end()) {
        model.sources.insert(table->second.source);
        if (table->second.table) declare(*table->second.table);
        if (!table->second.table) model.lacks = name;
        continue;
      }
      const ModelPlan& input = *std::ranges::find(models_, name, &ModelPlan::name);
      model.sources.insert(input.sources.begin(), input.sources.end());
      model.per_commit = model.per_commit && input.per_commit;
      if (input.usable()) declare(name, input.public_columns(), input.public_key());
      if (!input.usable()) model.lacks = name;
    }
  }

  [[noreturn]] void refuse_unknown(const ModelPlan& model, const RelationName& name) {
    std::string fix =
        "add it to its source's `tables`, or mend the name; a source's table is named SOURCE.TABLE";
    for (const auto& [known, table] : *tables_) {
      if (absl::EqualsIgnoreCase(known.name, name.name)) fix = "did you mean " + known.text() + "?";
    }
    std::string place = model.settings.file;
    try {
      (void)binder_->bind({model.settings.file, model.settings.sql});
    } catch (const Error& error) {
      place = error.problem().place;
    }
    throw Error({.what = "the model does not bind",
                 .cause = std::format("{} is neither a followed table nor a model", name.text()),
                 .fix = fix,
                 .place = place});
  }

  plan::Plan push_down(const plan::Plan& whole, const std::map<RelationName, plan::SourceTable>& hollow,
                       ModelPlan& model) {
    plan::Plan rest = plan::push_down(whole, hollow, model.pulls);
    for (const plan::SourceTable& pull : model.pulls) {
      declare(pull.table);
      model.reads.push_back(pull.table.name);
    }
    return rest;
  }

  void bind(ModelPlan& model) {
    const ModelSettings& settings = model.settings;
    declare_inputs(model);
    if (model.lacks) return;
    if (const auto unknown = unknown_.find(settings.name); unknown != unknown_.end())
      refuse_unknown(model, unknown->second);
    const BoundSelect bound = binder_->bind({settings.file, settings.sql});
    model.columns = bound.columns;
    model.text = settings.sql;
    model.scheduled = !bound.time_dependence.empty();
    std::map<RelationName, plan::SourceTable> hollow;
    for (const RelationName& name : model.reads) {
      const auto known = tables_->find(name);
      if (known != tables_->end() && known->second.table->hollow)
        hollow[name] = {known->second.source, *known->second.table};
    }
    model.reason = plan_stages(*binder_, model, bound,
                               [&](const plan::Plan& whole) { return push_down(whole, hollow, model); });
    if (!model.ordered &&
        std::ranges::any_of(model.reads, [&](const RelationName& name) { return hollow.contains(name); })) {
      refuse(settings, "it reads a source with stage = false, but " + model.reason,
             "move that part into a second model that reads this one, or stage the source");
    }
    std::erase_if(model.reads, [&](const RelationName& name) { return hollow.contains(name); });
    if (model.stages.empty() && settings.refresh == Refresh::kIncremental) {
      refuse(settings, "refresh = \"incremental\" is not possible: " + model.reason,
             "change the SELECT, or set refresh = \"auto\" to recompute it");
    }
    if (model.scheduled)
      model.reason +=
          std::format("; it is recomputed every {} s, and when an input changes", settings.every.count());
    model.per_commit = model.per_commit && !model.stages.empty();
    plan_history(model);
  }

  Binder* binder_;
  const std::map<RelationName, KnownTable>* tables_;
  std::vector<ModelPlan> models_;
  std::map<std::string, RelationName> unknown_;
  std::set<RelationName> declared_;
};

}  // namespace

std::vector<Column> ModelPlan::public_columns() const {
  std::vector<Column> all = columns;
  if (history) all.insert(all.end(), plan::version_columns().begin(), plan::version_columns().end());
  return all;
}

std::optional<std::vector<std::size_t>> ModelPlan::public_key() const {
  if (history) return std::vector{columns.size()};
  return stages.empty() ? std::nullopt : key_of(stages.back());
}

std::vector<ModelPlan> plan_models(Binder& binder, const std::map<RelationName, KnownTable>& tables,
                                   const std::vector<ModelSettings>& models) {
  return Planner(binder, tables, models).plan();
}

std::optional<std::vector<std::size_t>> key_of(const plan::Stage& stage) {
  const std::vector<plan::Fields> keys = plan::unique_keys(stage.plan);
  if (keys.empty()) return std::nullopt;
  const plan::Fields& fields = stage.plan->fields;
  std::vector<std::size_t> places;
  for (const plan::Expr& part : keys.front())
    places.push_back(static_cast<std::size_t>(std::ranges::find(fields, part) - fields.begin()));
  return places;
}

}  // namespace headrace
