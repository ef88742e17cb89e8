#pragma once

#include <vector>

#include "plan/plan.h"

// What identifies rows, and what pairs them.
namespace headrace::plan {

// An equality between a value of one side and a value of the other.
struct Key {
  Expr left;
  Expr right;
  bool nulls_match = false;
};
using Keys = std::vector<Key>;

struct JoinKeys {
  Keys keys;
  Exprs residual;
};

[[nodiscard]] JoinKeys split_conditions(const Exprs& conditions, const Fields& left, const Fields& right);

// Keys under which NULL matches NULL.
[[nodiscard]] Keys same_keys(const Exprs& left, const Exprs& right);
[[nodiscard]] Keys flipped(Keys keys);
[[nodiscard]] Exprs left_values(const Keys& keys);
[[nodiscard]] Exprs right_values(const Keys& keys);
[[nodiscard]] Exprs conditions_of(const Keys& keys);

// The rows of `rows` that have a match (kSemi) or have none (kAnti) in `probe`. The keys' left values
// read `rows` and their right values `probe`; the two may share fields.
[[nodiscard]] Plan restrict(JoinKind kind, const Plan& rows, const Plan& probe, const Keys& keys);

// Some sets of fields in which no two rows agree. An empty set means at most one row.
[[nodiscard]] std::vector<Fields> unique_keys(const Plan& plan);

// Whether `values` are known to tell all rows apart.
[[nodiscard]] bool identifies(const Exprs& values, const std::vector<Fields>& unique);

}  // namespace headrace::plan
