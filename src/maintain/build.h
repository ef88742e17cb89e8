#pragma once

#include <string>

#include "maintain/model_plan.h"
#include "store/store.h"

namespace headrace {

// Differs whenever the model's stored relations no longer follow from its plan and its inputs' changes.
// Requires: `catalog` has every input.
[[nodiscard]] std::string signature_of(const ModelPlan& model, const Catalog& catalog);

// Builds a model from its inputs in `catalog`, beside whatever readers see now; committing the record
// swaps it in. A history carries over the versions of `previous`, and starts new ones at `time` only for
// the keys whose row differs. Leaves nothing behind if it throws.
[[nodiscard]] ModelRecord build_model(Session& session, Store& store, const ModelPlan& model,
                                      const Catalog& catalog, const ModelRecord& previous, Micros time);

}  // namespace headrace
