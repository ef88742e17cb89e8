#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "maintain/refresh.h"
#include "pipeline/feed.h"
#include "pipeline/sessions.h"
#include "schedule/scheduler.h"

namespace headrace {

struct Epoch {
  std::string source;  // Empty if only the clock has moved.
  Intake intake;
  std::vector<RelationName> joining;  // Fresh copies that this epoch brings up to the position.
  std::set<std::string> due;          // Models to recompute whether or not an input changed.
};

// Applies epochs: an extract event per table and a transform event per model, which read the last commit
// side by side, and then one load event, which writes everything in one transaction. A table or model
// that fails is stopped with all that reads it, and the rest go on.
class EpochRunner {
 public:
  // Make a new one whenever the catalog's relations or the plans change.
  EpochRunner(Store& store, Sessions& sessions, const std::vector<ModelPlan>& models);

  // Returns whether anything was stopped. After an error, nothing of the epoch has been committed.
  bool apply(Epoch epoch);

 private:
  struct Outcome {
    std::vector<RelationUpdate> updates;  // The last is the one that others read.
    plan::HistoryCounters counters;
    std::optional<Problem> failure;
    bool own = true;
  };
  struct TableNode {
    RelationName name;
    bool fresh = false;
  };

  [[nodiscard]] const TableCopy* copy_of(const TableNode& table) const;
  void extract(std::size_t node);
  void transform(std::size_t node, const ModelPlan& model);
  void load();
  void record_tables(CatalogEdit& edit) const;
  void record_models(CatalogEdit& edit);

  Store* store_;
  Sessions* sessions_;
  const std::vector<ModelPlan>* models_;
  std::vector<TableNode> tables_;  // The first nodes; the models follow, and then the loader.
  std::map<RelationName, std::size_t> nodes_;

  Epoch epoch_;
  Span span_;
  std::vector<Outcome> outcomes_;
  std::unique_ptr<Scheduler> scheduler_;
};

}  // namespace headrace
