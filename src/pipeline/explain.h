#pragma once

#include "maintain/model_plan.h"
#include "pipeline/reports.h"

namespace headrace {

// Requires: the model is usable.
[[nodiscard]] Explanation explanation_of(const ModelPlan& model);

}  // namespace headrace
