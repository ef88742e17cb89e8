#pragma once

#include <map>
#include <vector>

#include "maintain/model_plan.h"
#include "store/store.h"

namespace headrace {

struct InputChange {
  const Relation* relation = nullptr;
  const plan::Input* before = nullptr;  // The relation, unless the model lags behind it.
  Update update;
};
using InputChanges = std::map<RelationName, InputChange>;

// The commits that a refresh covers.
struct Span {
  Micros after = 0;
  Micros through = 0;
  plan::Timing timing = plan::Timing::kNet;  // With kNet, everything happens at `through`.
};

struct ModelUpdate {
  std::vector<RelationUpdate> relations;  // The last is the model's own.
  plan::HistoryCounters counters;
};

// Works out what the inputs' changes do to a model. Changes nothing that a reader sees.
[[nodiscard]] ModelUpdate refresh_model(Session& session, Store& store, const ModelPlan& model,
                                        const ModelRecord& record, InputChanges inputs, const Span& span);

// Brings a history's clashes and versions, the last two of `record`, to `rows`: the model's whole result.
[[nodiscard]] ModelUpdate replace_history(Session& session, Store& store, const ModelPlan& model,
                                          const ModelRecord& record, const plan::Plan& rows, Micros time);

// The model's whole result, in new fields. A view's plan has the relation's columns first.
[[nodiscard]] plan::Plan recompute(Session& session, const ModelPlan& model,
                                   const std::map<RelationName, View>& inputs);

}  // namespace headrace
