#include "pipeline/models.h"

#include <algorithm>
#include <utility>

#include "base/failpoint.h"
#include "base/log.h"
#include "maintain/build.h"
#include "maintain/catch_up.h"
#include "pipeline/stops.h"

namespace headrace {
namespace {

// A failing model may take this share of the time.
constexpr int kPausePerRetry = 10;

bool same_definition(const ModelSettings& left, const ModelSettings& right) {
  return std::tie(left.sql, left.key, left.history, left.overwrite, left.refresh, left.every) ==
         std::tie(right.sql, right.key, right.history, right.overwrite, right.refresh, right.every);
}

bool any_stopped_by_itself(const Catalog& catalog) {
  return std::ranges::any_of(catalog.models,
                             [](const auto& entry) { return entry.second.stop && entry.second.stop->own; });
}

}  // namespace

// One pass over the models, parents first, against the catalog as it is going to be.
class Models::Revision {
 public:
  Revision(Store& store, Session& session, CatalogEdit edit)
      : store_(&store), session_(&session), edit_(std::move(edit)), next_(store.catalog()) {
    edit_.apply_to(next_);
  }

  [[nodiscard]] const Catalog& catalog() const { return next_; }

  // Returns the problem if the model fails on its inputs' rows. Requires: it has a plan or lacks an input.
  std::optional<Problem> settle(const ModelPlan& model) {
    const ModelRecord record =
        next_.models.try_emplace(model.settings.name, ModelRecord{.settings = model.settings}).first->second;
    for (const plan::SourceTable& pull : model.pulls) {
      if (next_.tables.emplace(pull.table.name, TableRecord{.source = pull.source}).second)
        edit_.tables[pull.table.name] = TableRecord{.source = pull.source};
    }
    const auto stopped_input = std::ranges::find_if(model.reads, [&](const RelationName& name) {
      return stop_of(next_, name) != nullptr || public_relation(next_, name) == nullptr;
    });
    if (model.lacks || stopped_input != model.reads.end()) {
      stop(model, waits_for(model, model.lacks ? *model.lacks : *stopped_input), false);
    } else {
      try {
        bring_up(model, record);
      } catch (const WriteFailure&) {
        throw;
      } catch (const Error& error) {
        if (error.problem().retry == Retry::kLater) throw;
        return fails_on_rows(model, error.problem());
      }
    }
    return std::nullopt;
  }

  void stop(const ModelPlan& model, const Problem& problem, bool own) {
    const auto stored = store_->catalog().models.find(model.settings.name);
    // A catch-up that failed part of the way has still moved the stored record.
    ModelRecord record =
        stored != store_->catalog().models.end() ? stored->second : ModelRecord{.settings = model.settings};
    if (own && (!record.stop || record.stop->problem != problem)) log::warning("{}", problem.text());
    record.stop = make_stop(problem, own, record.stop, model.sources, store_->catalog());
    put(model, std::move(record));
  }

  void commit(const std::vector<ModelPlan>& models) {
    for (const auto& [name, record] : store_->catalog().models) {
      if (!std::ranges::contains(models, RelationName{.name = name}, &ModelPlan::name))
        edit_.models[name] = std::nullopt;
    }
    failpoint("before swap");
    if (!edit_.empty()) store_->commit(*session_, edit_);
  }

  void abandon() {
    for (const RelationRecord& relation : built_) store_->discard(*session_, relation);
  }

 private:
  void put(const ModelPlan& model, ModelRecord record) {
    next_.models[model.settings.name] = record;
    edit_.models[model.settings.name] = std::move(record);
  }

  void bring_up(const ModelPlan& model, ModelRecord record) {
    const std::string& name = model.settings.name;
    const bool follows = !record.relations.empty() && record.signature == signature_of(model, next_);
    if (follows && record.stop && can_catch_up(model, store_->catalog())) {
      try {
        catch_up(*session_, *store_, model);
        record = next_.models[name] = store_->catalog().models.at(name);
        log::info("model {} has caught up", name);
      } catch (const Inconsistent& error) {
        log::warning("model {} is built anew: {}", name, error.what());
      }
    }
    if (!follows || record.stop) {
      build(model, record);
    } else if (!same_definition(record.settings, model.settings)) {
      record.settings = model.settings;
      put(model, std::move(record));
    }
  }

  void build(const ModelPlan& model, const ModelRecord& previous) {
    const Stopwatch watch;
    Micros time = model.scheduled || model.sources.empty() ? wall_clock() : 0;
    for (const std::string& source : model.sources)
      time = std::max(time, next_.sources.at(source).position->clock);
    ModelRecord record = build_model(*session_, *store_, model, next_, previous, time);
    built_.insert(built_.end(), record.relations.begin(), record.relations.end());
    if (model.history && previous.stop && !previous.relations.empty()) {
      for (const auto& [source, position] : previous.stop->at) {
        edit_.gaps.push_back({model.settings.name, position.clock, time, previous.stop->problem.cause});
      }
    }
    put(model, std::move(record));
    log::info("built model {} in {:.2f} s", model.settings.name, watch.elapsed().count());
  }

  Store* store_;
  Session* session_;
  CatalogEdit edit_;
  Catalog next_;
  std::vector<RelationRecord> built_;
};

std::map<RelationName, KnownTable> known_tables(const Catalog& catalog) {
  std::map<RelationName, KnownTable> tables;
  for (const auto& [name, record] : catalog.tables) {
    tables[name] = {record.source, record.current ? std::optional(record.current->table) : std::nullopt};
  }
  return tables;
}

std::vector<ModelSettings> stored_models(const Catalog& catalog) {
  std::vector<ModelSettings> settings;
  settings.reserve(catalog.models.size());
  for (const auto& [name, record] : catalog.models) settings.push_back(record.settings);
  return settings;
}

Models::Models(std::vector<ModelSettings> settings, Store& store, Sessions& sessions)
    : settings_(std::move(settings)), store_(&store), sessions_(&sessions) {}

bool Models::fall_back(const ModelPlan& model, const Problem& problem) {
  const auto stored = store_->catalog().models.find(model.settings.name);
  if (stored == store_->catalog().models.end() || stored->second.relations.empty() || stored->second.stop ||
      same_definition(stored->second.settings, model.settings)) {
    return false;
  }
  log::error("{}\n  until then, model {} runs as it was before the edit", problem.text(),
             model.settings.name);
  *std::ranges::find(settings_, model.settings.name, &ModelSettings::name) = stored->second.settings;
  const std::scoped_lock lock(mutex_);
  broken_edits_[model.settings.name] = problem;
  return true;
}

void Models::revise(const CatalogEdit& edit) {
  const Stopwatch watch;
  runner_.reset();
  const Sessions::Loan session = sessions_->borrow();
  for (bool again = true; std::exchange(again, false);) {
    Revision revision(*store_, *session, edit);
    plans_ = settings_.empty()
                 ? std::vector<ModelPlan>{}
                 : plan_models(*store_->engine().binder(), known_tables(revision.catalog()), settings_);
    for (const ModelPlan& model : plans_) {
      const std::optional<Problem> problem = model.problem ? model.problem : revision.settle(model);
      again = problem && fall_back(model, *problem);
      if (again) break;
      if (problem) revision.stop(model, *problem, true);
    }
    if (again) {
      revision.abandon();
    } else {
      revision.commit(plans_);
    }
  }
  worth_retrying_ = false;
  if (any_stopped_by_itself(store_->catalog())) {
    retry_.failed(kPausePerRetry * watch.elapsed());
  } else {
    retry_.succeeded();
  }
  reshape();
  store_->engine().sweep();
}

void Models::reshape() { runner_ = std::make_unique<EpochRunner>(*store_, *sessions_, plans_); }

void Models::apply(Epoch epoch) {
  const bool large = epoch.intake.bytes > (std::size_t{1} << 20U);
  // A stop may last only one commit, so the first try comes at once.
  if (runner_->apply(std::move(epoch))) retry_.hurry();
  worth_retrying_ = true;
  ++epochs_;
  if (large) store_->engine().sweep();
}

void Models::tend() {
  const Catalog& catalog = store_->catalog();
  if (worth_retrying_ && retry_.due() && any_stopped_by_itself(catalog)) revise({});
  Epoch tick;
  for (const ModelPlan& model : plans_) {
    if (!model.scheduled) continue;
    const ModelRecord& record = catalog.models.at(model.settings.name);
    const Micros oldest =
        std::max(wanted_as_of_, wall_clock() - std::chrono::microseconds(model.settings.every).count());
    if (record.computed_at >= oldest) continue;
    worth_retrying_ = worth_retrying_ || record.stop;
    if (!record.stop) tick.due.insert(model.settings.name);
  }
  if (!tick.due.empty()) apply(std::move(tick));
}

void Models::hurry() {
  retry_.hurry();
  wanted_as_of_ = wall_clock();
}

std::vector<Table> Models::pulls(const std::string& source) const {
  std::vector<Table> tables;
  for (const ModelPlan& model : plans_) {
    for (const plan::SourceTable& pull : model.pulls) {
      if (model.usable() && pull.source == source && !std::ranges::contains(tables, pull.table))
        tables.push_back(pull.table);
    }
  }
  return tables;
}

bool Models::reads(const RelationName& table) const {
  return std::ranges::any_of(
      plans_, [&](const ModelPlan& model) { return std::ranges::contains(model.reads, table); });
}

std::map<std::string, Problem> Models::broken_edits() const {
  const std::scoped_lock lock(mutex_);
  return broken_edits_;
}

}  // namespace headrace
