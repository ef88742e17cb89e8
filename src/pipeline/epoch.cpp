#include "pipeline/epoch.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "base/log.h"
#include "pipeline/stops.h"

namespace headrace {

EpochRunner::EpochRunner(Store& store, Sessions& sessions, const std::vector<ModelPlan>& models)
    : store_(&store), sessions_(&sessions), models_(&models) {
  std::vector<ScheduledNode> nodes;
  for (const auto& [name, record] : store.catalog().tables) {
    nodes_[name] = tables_.size();
    tables_.push_back({name, false});
    if (record.fresh) tables_.push_back({name, true});
  }
  const std::size_t loader = tables_.size() + models.size();
  nodes.reserve(loader + 1);
  for (const TableNode& table : tables_) {
    nodes.push_back(
        {table.name.text(), {}, {loader}, [this, node = nodes.size()](EpochNumber) { extract(node); }});
  }
  for (const ModelPlan& model : models) {
    nodes_[model.name()] = nodes.size();
    std::vector<std::size_t> parents;
    if (model.usable()) {
      for (const RelationName& input : model.reads) parents.push_back(nodes_.at(input));
    }
    nodes.push_back(
        {model.settings.name, parents, {loader}, [this, &model, node = nodes.size()](EpochNumber) {
           transform(node, model);
         }});
  }
  ScheduledNode load_all{.name = "load", .work = [this](EpochNumber) { load(); }};
  for (std::size_t node = 0; node < loader; ++node) load_all.parents.push_back(node);
  nodes.push_back(std::move(load_all));
  scheduler_ =
      std::make_unique<Scheduler>(std::move(nodes), std::max(2U, std::thread::hardware_concurrency()), 1);
}

bool EpochRunner::apply(Epoch epoch) {
  const Stopwatch watch;
  epoch_ = std::move(epoch);
  span_ = epoch_.source.empty() ? Span{.through = wall_clock()}
                                : Span{store_->catalog().sources.at(epoch_.source).position->clock,
                                       epoch_.intake.position.clock};
  outcomes_.assign(tables_.size() + models_->size(), {});
  scheduler_->submit();
  scheduler_->drain();
  log::debug("epoch of {} bytes in {:.1f} ms", epoch_.intake.bytes, watch.elapsed().count() * 1e3);
  const bool stopped =
      std::ranges::any_of(outcomes_, [](const Outcome& each) { return each.failure.has_value(); });
  outcomes_.clear();
  epoch_ = {};
  return stopped;
}

const TableCopy* EpochRunner::copy_of(const TableNode& table) const {
  const TableRecord& record = store_->catalog().tables.at(table.name);
  const std::optional<TableCopy>& copy = table.fresh ? record.fresh : record.current;
  return copy && (table.fresh || !record.stop) ? &*copy : nullptr;
}

void EpochRunner::extract(std::size_t node) {
  const TableCopy* copy = copy_of(tables_[node]);
  const auto found =
      copy != nullptr ? epoch_.intake.tables.find(copy->relation.number) : epoch_.intake.tables.end();
  if (found == epoch_.intake.tables.end()) return;
  TableIntake& intake = found->second;
  if (intake.fault) {
    outcomes_[node].failure = intake.fault->problem;
    return;
  }
  const Sessions::Loan session = sessions_->borrow();
  const HeldEvents events = intake.take_events(*session, copy->table);
  Relation& relation = store_->open(*session, copy->relation);
  try {
    outcomes_[node].updates.push_back(
        {&relation, stage_events(*session, relation, events, span_.through), !tables_[node].fresh});
  } catch (const Inconsistent& error) {
    outcomes_[node].failure = {.what = tables_[node].name.text() + " has to be copied again",
                               .cause = error.what()};
  }
}

void EpochRunner::transform(std::size_t node, const ModelPlan& model) {
  const ModelRecord& record = store_->catalog().models.at(model.settings.name);
  if (record.stop) return;
  Outcome& outcome = outcomes_[node];
  bool changed = epoch_.due.contains(model.settings.name);
  for (const RelationName& name : model.reads) {
    const Outcome& input = outcomes_[nodes_.at(name)];
    changed = changed || (!input.updates.empty() &&
                          (input.updates.back().update.net || input.updates.back().update.timed));
    if (!input.failure) continue;
    outcome = {.failure = waits_for(model, name), .own = false};
    return;
  }
  if (!changed) return;

  const Sessions::Loan session = sessions_->borrow();
  InputChanges inputs;
  for (const RelationName& name : model.reads) {
    const Relation& relation = store_->open(*session, *public_relation(store_->catalog(), name));
    const std::vector<RelationUpdate>& updates = outcomes_[nodes_.at(name)].updates;
    inputs[name] = {&relation, &relation, updates.empty() ? Update{} : updates.back().update};
  }
  try {
    ModelUpdate update = refresh_model(*session, *store_, model, record, std::move(inputs),
                                       {span_.after, span_.through, model.timing});
    outcome = {.updates = std::move(update.relations), .counters = update.counters};
  } catch (const Error& error) {
    if (error.problem().retry == Retry::kLater) throw;
    outcome.failure = fails_on_rows(model, error.problem());
  }
}

void EpochRunner::record_tables(CatalogEdit& edit) const {
  const Catalog& catalog = store_->catalog();
  const auto editable = [&](const RelationName& name) -> TableRecord& {
    return *edit.tables.try_emplace(name, catalog.tables.at(name)).first->second;
  };
  for (const RelationName& name : epoch_.joining) editable(name).fresh->joins_at.reset();
  for (std::size_t node = 0; node < tables_.size(); ++node) {
    const auto& [name, fresh] = tables_[node];
    const TableCopy* copy = copy_of(tables_[node]);
    const auto intake =
        copy != nullptr ? epoch_.intake.tables.find(copy->relation.number) : epoch_.intake.tables.end();
    if (intake == epoch_.intake.tables.end()) continue;
    if (const std::optional<Problem>& failure = outcomes_[node].failure) {
      log::warning("{}", failure->text());
      TableRecord& record = editable(name);
      record.stop = make_stop(*failure, true, record.stop, {record.source}, catalog);
      record.fresh.reset();
    } else if (intake->second.fingerprint) {
      (fresh ? editable(name).fresh : editable(name).current)->table.fingerprint =
          *intake->second.fingerprint;
    }
  }
}

void EpochRunner::record_models(CatalogEdit& edit) {
  const Catalog& catalog = store_->catalog();
  for (const ModelPlan& model : *models_) {
    const Outcome& outcome = outcomes_[nodes_.at(model.name())];
    const ModelRecord& record = catalog.models.at(model.settings.name);
    if (outcome.failure) {
      if (outcome.own) log::warning("{}", outcome.failure->text());
      edit.models.emplace(model.settings.name, record).first->second->stop =
          make_stop(*outcome.failure, outcome.own, {}, model.sources, catalog);
    } else if (!outcome.updates.empty() && (model.history || model.scheduled)) {
      ModelRecord& next = *edit.models.emplace(model.settings.name, record).first->second;
      next.counters = outcome.counters;
      next.computed_at = wall_clock();
    }
    // A model that lags will need its inputs' changes.
    if (record.relations.empty() || (!record.stop && !outcome.failure)) continue;
    for (const RelationName& name : model.reads) {
      std::vector<RelationUpdate>& updates = outcomes_[nodes_.at(name)].updates;
      if (!updates.empty()) updates.back().keep_changes = true;
    }
  }
}

void EpochRunner::load() {
  CatalogEdit edit;
  if (!epoch_.source.empty()) {
    edit.sources.emplace(epoch_.source, store_->catalog().sources.at(epoch_.source)).first->second->position =
        epoch_.intake.position;
  }
  record_tables(edit);
  record_models(edit);
  std::vector<RelationUpdate> updates;
  for (Outcome& outcome : outcomes_) std::ranges::move(outcome.updates, std::back_inserter(updates));
  store_->commit(*sessions_->borrow(), edit, updates);
}

}  // namespace headrace
