#pragma once

#include <functional>
#include <optional>

#include "plan/delta/changes.h"

namespace headrace::plan {

struct JoinSide {
  Fields fields;
  std::optional<Fields> unique;  // Fields in which no two rows agree.
  Plan changes;                  // Cheap to read again.
  // At least those rows from before the epoch that match the probe; the keys' left values are this side's.
  std::function<Plan(const Plan& probe, const Keys& keys)> matching;
  // All rows from before the epoch if `matching` would have to read them all anyway, else null.
  std::function<Plan(const Plan& probe)> unsearched = [](const Plan&) { return nullptr; };
};

// The changes of an inner join.
//
// Within one time, the left side's retractions come first, then the right's, then the left's insertions,
// then the right's. Each change pairs with the other side as it stands at that step. So only rows that
// coexisted are paired, and no pair is made only to be cancelled.
[[nodiscard]] Plan join_changes(Workspace& workspace, const JoinSide& left, const JoinSide& right,
                                const JoinKeys& on, Timing timing);

// Rows with a time, and a step that orders them within it.
struct Timeline {
  Plan plan;
  Fields fields;
  Expr step;
};

// Pairs each of `points` with the rows that `changes` have built up before it. The result has the
// point's time and the product of the weights. The cost follows the result, however hot a key is.
[[nodiscard]] Plan pair_in_time(Workspace& workspace, const Timeline& points, const Timeline& changes,
                                const JoinKeys& on);

}  // namespace headrace::plan
