#include "pipeline/explain.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace headrace {
namespace {

std::string why_incremental(const ModelPlan& model) {
  if (!std::ranges::contains(model.stages, plan::Stage::Rule::kRerun, &plan::Stage::rule)) {
    return "every operator has a delta rule, so the cost follows the change";
  }
  return model.timing == plan::Timing::kTimed ? "operators marked rerun are run again for each commit over "
                                                "the groups that it changed, because a history "
                                                "needs every state; that costs commits times group size"
                                              : "operators marked rerun are run again over the groups that "
                                                "changed; the others have a delta rule";
}

}  // namespace

Explanation explanation_of(const ModelPlan& model) {
  const bool incremental = !model.stages.empty();
  Explanation explanation{.model = model.settings.name,
                          .strategy = incremental ? "incremental" : "recompute",
                          .reason = incremental ? why_incremental(model) : model.reason,
                          .history = "none",
                          .columns = model.public_columns()};
  for (const RelationName& name : model.reads) explanation.reads.push_back(name.text());
  explanation.plan =
      incremental
          ? plan::describe(model.stages)
          : std::vector<OperatorLine>{{0, "run the whole SELECT, and store the difference", "recompute"}};
  for (const plan::SourceTable& pull : model.pulls) {
    explanation.plan.push_back({0,
                                std::format("{} is evaluated by source {}: {}", pull.table.name.text(),
                                            pull.source, pull.table.query),
                                "compare"});
  }
  if (!model.history) return explanation;
  explanation.history = model.per_commit ? "per commit" : "per epoch";
  for (OperatorLine& line : explanation.plan) ++line.depth;
  explanation.plan.insert(explanation.plan.begin(),
                          {0, "keep versions per " + joined(model.settings.key, ", "), "delta"});
  return explanation;
}

}  // namespace headrace
