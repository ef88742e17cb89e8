#pragma once

#include <cstdint>
#include <vector>

#include "base/time.h"
#include "plan/keys.h"

// Changes are plans too: a row's fields, a weight and, where a history lies downstream, a time.
//
// All changes that pass between rules are *sound*: each retracted row existed just before its time,
// and each inserted row just after. So no expression is ever evaluated on a row that never was.
namespace headrace::plan {

[[nodiscard]] const Expr& weight_field();
[[nodiscard]] const Expr& time_field();

// The time given to rows that were there before the epoch.
[[nodiscard]] Expr before_all();

enum class Timing : std::uint8_t { kNet, kTimed };

// The time field, or nothing.
[[nodiscard]] Fields time_of(Timing timing);
// The fields of the changes of `row`.
[[nodiscard]] Fields change_fields(const Fields& row, Timing timing);

[[nodiscard]] Plan weighted(const Plan& rows, std::int64_t weight);
[[nodiscard]] Plan weighted(const Plan& rows, std::int64_t weight, const Expr& time);
[[nodiscard]] Plan negated(const Plan& changes);
[[nodiscard]] Plan insertions(const Plan& changes);
[[nodiscard]] Plan retractions(const Plan& changes);

// Sums the weights of identical rows, per time if timed, and drops those that cancel.
[[nodiscard]] Plan net(const std::vector<Plan>& changes, const Fields& row, Timing timing);

// Each inserted row as often as its weight says. Reads `changes` twice.
[[nodiscard]] Plan copies(const Plan& changes);

// The changes of rows that hold from their time until `until`, which may be NULL. Reads `rows` twice.
[[nodiscard]] std::vector<Plan> lifetimes(const Plan& rows, const Expr& until);

// Values that agree only where rows are identical, for grouping and joining.
[[nodiscard]] Exprs identity_of(const Fields& row);
// The same for sorting.
[[nodiscard]] Exprs sortable_identity_of(const Fields& row);

[[nodiscard]] Call count_rows();
[[nodiscard]] Call sum_of(const Expr& result, const Expr& term);
[[nodiscard]] Call running_sum(const Expr& result, const Expr& term, const Exprs& order);
[[nodiscard]] Call neighbour(const char* lead_or_lag, const Expr& result, const Expr& value,
                             const Exprs& order);

// A plan's result, computed once.
struct Held {
  Plan plan;  // Null if there are no rows.
  std::int64_t rows = 0;

  // With each row's number, from 0.
  [[nodiscard]] Plan numbered(const Expr& number) const;
};

// Whether `changes` are so many that the number of statements no longer matters.
[[nodiscard]] bool is_bulk(const Plan& changes);
// Whether finding the rows for `probe` by key is likely to beat reading all `rows` of a relation.
[[nodiscard]] bool lookup_pays(std::int64_t rows, const Plan& probe);
// Fetching a row by key costs about as much as scanning this many.
inline constexpr std::int64_t kScannedPerFetched = 16;

// Where rules compute. Null plans cost nothing.
class Workspace {
 public:
  virtual ~Workspace() = default;
  [[nodiscard]] virtual Held hold(const Plan& plan) = 0;
  // Requires: every field is a BIGINT. NULL reads as 0.
  [[nodiscard]] virtual std::vector<std::vector<std::int64_t>> numbers(const Plan& plan) = 0;

  // The results of aggregates over all of `plan`, as by `numbers`.
  [[nodiscard]] std::vector<std::int64_t> summary(const Plan& plan, std::vector<Call> calls);
};

// A relation as a rule sees it during one epoch. Plans have at least `fields()`.
class Input {
 public:
  virtual ~Input() = default;
  [[nodiscard]] virtual const Fields& fields() const = 0;
  // The rows before the epoch, and about how many they are.
  [[nodiscard]] virtual Plan before() const = 0;
  [[nodiscard]] virtual std::int64_t rows() const = 0;
  // Those of them that match a row of `probe`, as for `restrict`. Reads `probe` more than once.
  [[nodiscard]] virtual Plan matching(Workspace& workspace, const Plan& probe, const Keys& keys) const = 0;
};

}  // namespace headrace::plan
