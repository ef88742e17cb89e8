#pragma once

#include "maintain/model_plan.h"
#include "store/store.h"

namespace headrace {

// Whether the kept changes reach back to where a stopped model stands.
[[nodiscard]] bool can_catch_up(const ModelPlan& model, const Catalog& catalog);

// Brings a stopped model up to its inputs from their kept changes, in one or more commits, and clears its
// stop. Commits at which its SELECT fails are passed over, so a history has every version that can be
// had. Throws if it fails on the inputs as they are now.
// Requires: can_catch_up; its signature holds; its inputs are not stopped.
void catch_up(Session& session, Store& store, const ModelPlan& model);

}  // namespace headrace
