#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/backoff.h"
#include "pipeline/epoch.h"

namespace headrace {

[[nodiscard]] std::map<RelationName, KnownTable> known_tables(const Catalog& catalog);
// The models as they were built, whatever the project's files say now.
[[nodiscard]] std::vector<ModelSettings> stored_models(const Catalog& catalog);

// Keeps the stored models in line with the project and with the staged tables: between epochs it builds
// the new and the changed, swaps them in, and revives the stopped. Use from the pipeline's thread, except
// where noted.
class Models {
 public:
  Models(std::vector<ModelSettings> settings, Store& store, Sessions& sessions);

  // Commits `edit`, which may replace or stop tables, together with all that follows for the models.
  void revise(const CatalogEdit& edit);
  // Call after fresh copies have been recorded.
  void reshape();
  void apply(Epoch epoch);
  [[nodiscard]] std::int64_t epochs() const { return epochs_; }

  // Does what is due: another try for the stopped, and the models that follow the clock.
  void tend();
  // Makes both due now.
  void hurry();

  [[nodiscard]] bool reads(const RelationName& table) const;
  [[nodiscard]] std::vector<Table> pulls(const std::string& source) const;
  // From any thread: edits that could not be put to use, so that the model runs as it was before.
  [[nodiscard]] std::map<std::string, Problem> broken_edits() const;

 private:
  class Revision;

  // Returns false if there is no earlier text to go back to.
  bool fall_back(const ModelPlan& model, const Problem& problem);

  std::vector<ModelSettings> settings_;
  Store* store_;
  Sessions* sessions_;
  std::vector<ModelPlan> plans_;
  std::unique_ptr<EpochRunner> runner_;

  Backoff retry_{std::chrono::seconds(1), std::chrono::seconds(30)};
  bool worth_retrying_ = false;  // An epoch has passed since a model was last found failing.
  Micros wanted_as_of_ = 0;
  std::int64_t epochs_ = 0;

  mutable std::mutex mutex_;
  std::map<std::string, Problem> broken_edits_;
};

}  // namespace headrace
