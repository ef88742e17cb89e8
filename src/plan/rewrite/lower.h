#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "plan/plan.h"

// SQL's larger constructs, spelled with the few operators that have rules of their own.
namespace headrace::plan {

// Keeps, in each partition, `count` rows after the first `skip`: LIMIT and DISTINCT ON.
[[nodiscard]] Plan take(const Plan& input, const Exprs& partition, const Order& order, const Expr& skip,
                        const std::optional<Expr>& count);

enum class SetOperation : std::uint8_t { kExcept, kExceptAll, kIntersect, kIntersectAll };

// Both inputs have `fields`.
[[nodiscard]] Plan set_operation(SetOperation operation, const Fields& fields, const Plan& left,
                                 const Plan& right);

struct GroupingSets {
  Fields keys;                                      // Fields of the input.
  Fields key_results;                               // NULL in the sets that leave the key out.
  std::vector<std::vector<std::size_t>> sets;       // Places in `keys`.
  std::vector<std::vector<std::size_t>> groupings;  // The arguments of each GROUPING().
  Fields grouping_results;
};

[[nodiscard]] Plan group_by_sets(const Plan& input, const GroupingSets& grouping,
                                 const std::vector<Call>& calls);

// Turns an as-of join into a range join: each right row is the nearest from its own time until the next
// row's. Returns the new right side and adds to `conditions`, each of which compares a left value with a
// right value, in that order; one is an inequality.
[[nodiscard]] Plan until_next(const Plan& right, Exprs& conditions);

}  // namespace headrace::plan
