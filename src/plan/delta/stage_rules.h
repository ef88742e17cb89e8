#pragma once

#include "plan/delta/follower.h"
#include "plan/stages.h"

namespace headrace::plan {

// A stage's changes in this epoch, in its plan's fields. `stored` is its own result so far: what is
// retracted is always read from there, never computed again.
[[nodiscard]] Plan stage_changes(Follower& follower, const Stage& stage, const Input& stored);

}  // namespace headrace::plan
