#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "plan/plan.h"

namespace headrace::plan {

// One stored relation of a model, and how it follows its inputs.
struct Stage {
  enum class Rule : std::uint8_t {
    kFollow,  // The plan has only projections, filters, unions and joins.
    kTotals,  // Its root is an aggregate of exact sums, the first being the number of rows.
    kRerun,   // Its root is an aggregate or window that is run again for the keys that changed.
  };
  RelationName name;
  Rule rule = Rule::kFollow;
  Plan plan;  // Below the root, as for kFollow. It reads other relations and earlier stages.
};

// Splits a normalized model at each operator that needs state. The last stage is the model itself.
[[nodiscard]] std::vector<Stage> split_into_stages(const Plan& plan, const std::string& model);

// Whether a relation is a hidden stage of some model.
[[nodiscard]] bool is_stage(const RelationName& name);
[[nodiscard]] RelationName stage_name(const std::string& model, const std::string& part);

// A stage's rows, computed from nothing.
[[nodiscard]] Plan whole_stage(const Stage& stage);

}  // namespace headrace::plan
