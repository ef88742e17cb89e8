#pragma once

#include "plan/keys.h"

namespace headrace::plan {

// What the left rows of a join look up to learn whether they have a match.
struct Matches {
  Plan plan;  // Unique in the keys' right values, which are all its fields.
  Keys keys;
};

// Requires: `pairs` is an inner join.
[[nodiscard]] Matches matches_of(const Plan& pairs);

// Spells a join of any kind with inner and left joins and aggregates.
[[nodiscard]] Plan lower_join(const Join& op, const Plan& left, const Plan& right);

// The distinct values of `fields` in `plan`, as `results`.
[[nodiscard]] Plan domain_of(const Plan& plan, const Fields& fields, const Fields& results);

}  // namespace headrace::plan
