#include "maintain/refresh.h"

#include <utility>

#include "plan/delta/stage_rules.h"

namespace headrace {
namespace {

using plan::Plan;
using plan::Timing;

class EpochInputs final : public plan::Inputs {
 public:
  explicit EpochInputs(const InputChanges& changes) : changes_(&changes) {}

  [[nodiscard]] const plan::Input& relation(const RelationName& name) const override {
    return *changes_->at(name).before;
  }

  [[nodiscard]] Plan changes(const RelationName& name, Timing timing) const override {
    const Update& update = changes_->at(name).update;
    return timing == Timing::kTimed ? update.timed : update.net;
  }

 private:
  const InputChanges* changes_;
};

// Changes in `from`, renamed to `to`.
Plan renamed(const Plan& changes, const plan::Fields& from, const plan::Fields& to, Timing timing) {
  return plan::project(changes,
                       plan::assign(plan::change_fields(to, timing), plan::change_fields(from, timing)));
}

// The changes that turn `before`, in `row`, into `after`, whose fields correspond by place.
Plan difference(const Plan& before, const Plan& after, const plan::Fields& row) {
  const Plan wanted = after ? plan::project(after, plan::assign(row, after->fields)) : nullptr;
  return plan::net({plan::weighted(wanted, 1), plan::weighted(before, -1)}, row, Timing::kNet);
}

class HistoryWriter {
 public:
  HistoryWriter(Session& session, Store& store, const ModelPlan& model, const ModelRecord& record)
      : session_(&session),
        clashes_(&store.open(session, record.relations.at(record.relations.size() - 2))),
        versions_(&store.open(session, record.relations.back())),
        history_(*versions_, *clashes_, model.history.value()),
        counters_(record.counters) {}

  [[nodiscard]] const plan::History& history() const { return history_; }

  void write(Plan changes, const Span& span, ModelUpdate& result) const {
    const bool timed = span.timing == Timing::kTimed;
    if (!timed) changes = plan::extend(changes, {{plan::time_field(), plan::number(span.through)}});
    const plan::HistoryChanges made =
        history_.apply(*session_, changes, timed ? span.after + 1 : span.through, counters_);
    result.relations.push_back({clashes_, net_update(*session_, *clashes_, made.clashes, span.through)});
    result.relations.push_back(
        {versions_, timed_update(*session_, *versions_, made.timed, span.through, made.net)});
    result.counters = made.counters;
  }

 private:
  Session* session_;
  Relation* clashes_;
  Relation* versions_;
  plan::History history_;
  plan::HistoryCounters counters_;
};

ModelUpdate recompute_model(Session& session, Store& store, const ModelPlan& model, const ModelRecord& record,
                            const InputChanges& inputs, Micros time) {
  std::map<RelationName, View> views;
  for (const auto& [name, input] : inputs)
    views.emplace(name, input.relation->layout().view(input.relation->after(input.update)));
  const Plan rows = recompute(session, model, views);
  if (model.history) return replace_history(session, store, model, record, rows, time);
  Relation& own = store.open(session, record.relations.back());
  return {{{&own, net_update(session, own, difference(own.before(), rows, own.fields()), time)}}};
}

}  // namespace

Plan recompute(Session& session, const ModelPlan& model, const std::map<RelationName, View>& inputs) {
  if (model.ordered)
    return plan::resolve(model.ordered, [&](const RelationName& name) { return inputs.at(name).plan; });
  plan::Fields fields;
  for (const Column& column : model.columns) fields.push_back(plan::field(column.name, column.type));
  return session.hold_select(model.settings.sql, inputs, fields).plan;
}

ModelUpdate replace_history(Session& session, Store& store, const ModelPlan& model, const ModelRecord& record,
                            const Plan& rows, Micros time) {
  const HistoryWriter writer(session, store, model, record);
  ModelUpdate result;
  writer.write(difference(writer.history().current(), rows, writer.history().row()), {.through = time},
               result);
  return result;
}

ModelUpdate refresh_model(Session& session, Store& store, const ModelPlan& model, const ModelRecord& record,
                          InputChanges inputs, const Span& span) {
  if (model.stages.empty()) return recompute_model(session, store, model, record, inputs, span.through);
  const EpochInputs visible(inputs);
  plan::Follower follower(session, visible, span.timing);
  ModelUpdate result;
  for (std::size_t i = 0; i < model.stages.size(); ++i) {
    const plan::Stage& stage = model.stages[i];
    if (model.history && i + 1 == model.stages.size()) {
      const HistoryWriter writer(session, store, model, record);
      writer.write(
          renamed(follower.changes(stage.plan), stage.plan->fields, writer.history().row(), span.timing),
          span, result);
      break;
    }
    Relation& stored = store.open(session, record.relations.at(i));
    const Plan changes = renamed(plan::stage_changes(follower, stage, stored), stage.plan->fields,
                                 stored.fields(), span.timing);
    const Update update = span.timing == Timing::kTimed ? timed_update(session, stored, changes, span.through)
                                                        : net_update(session, stored, changes, span.through);
    inputs.insert_or_assign(stage.name, InputChange{&stored, &stored, update});
    result.relations.push_back({&stored, update});
  }
  return result;
}

}  // namespace headrace
