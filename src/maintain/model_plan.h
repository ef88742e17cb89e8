#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "plan/delta/history_rule.h"
#include "plan/pushdown/pushdown.h"
#include "plan/stages.h"
#include "project/project.h"

namespace headrace {

// How one model is kept current.
struct ModelPlan {
  ModelSettings settings;
  std::vector<RelationName> reads;
  std::set<std::string> sources;
  std::vector<plan::SourceTable> pulls;  // Among `reads`, in place of hollow tables.

  // With either of these, the rest is unset.
  std::optional<Problem> problem;
  std::optional<RelationName> lacks;  // An input whose columns are not known.

  std::vector<Column> columns;  // The SELECT's.
  std::optional<plan::HistorySettings> history;
  std::vector<plan::Stage> stages;  // Empty if the model is recomputed.
  plan::Plan ordered;               // The SELECT with every order fixed; null if its own text will do.
  std::string reason;               // For the strategy.
  bool scheduled = false;           // Its result changes by itself.
  bool per_commit = false;          // It and all that it reads are incremental.
  plan::Timing timing = plan::Timing::kNet;
  std::string text;  // The same for the same plan.

  [[nodiscard]] RelationName name() const { return {.name = settings.name}; }
  [[nodiscard]] bool usable() const { return !problem && !lacks; }
  [[nodiscard]] std::vector<Column> public_columns() const;
  [[nodiscard]] std::optional<std::vector<std::size_t>> public_key() const;
};

struct KnownTable {
  std::string source;
  std::optional<Table> table;  // Unset while it cannot be staged.
};

// Every model comes after those that it reads.
[[nodiscard]] std::vector<ModelPlan> plan_models(Binder& binder,
                                                 const std::map<RelationName, KnownTable>& tables,
                                                 const std::vector<ModelSettings>& models);

// Columns of the stage in which no two rows agree.
[[nodiscard]] std::optional<std::vector<std::size_t>> key_of(const plan::Stage& stage);

}  // namespace headrace
