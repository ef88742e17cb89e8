#pragma once

#include "plan/plan.h"

// The passes from a bound SELECT to the tree that is maintained, in the order in which they run.
namespace headrace::plan {

// Pushes conditions down, orders inner joins along their equalities, and leaves only inner and left joins.
[[nodiscard]] Plan normalize(const Plan& plan);

// Drops every field that the result does not need, so that a change to it goes no further.
[[nodiscard]] Plan prune(const Plan& plan);

// Fixes the order wherever it can show in the result. Returns the same plan if it cannot anywhere.
[[nodiscard]] Plan make_deterministic(const Plan& plan);

}  // namespace headrace::plan
