#include "plan/delta/changes.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/failpoint.h"

namespace headrace::plan {
namespace {

// Below this, scanning a table takes no longer than the statements of a lookup.
constexpr std::int64_t kLeastRowsForLookup = 30'000;

std::int64_t held_rows(const Plan& plan) {
  std::int64_t rows = 0;
  if (const auto* scan = plan->as<TableScan>()) rows = scan->rows;
  for (const Plan& input : plan->inputs) rows = std::max(rows, held_rows(input));
  return rows;
}

}  // namespace

const Expr& weight_field() {
  static const Expr instance = field("weight", Type::bigint());
  return instance;
}

const Expr& time_field() {
  static const Expr instance = field("time", Type::bigint());
  return instance;
}

Expr before_all() { return number(std::numeric_limits<Micros>::min() / 2); }

Fields time_of(Timing timing) { return timing == Timing::kTimed ? Fields{time_field()} : Fields{}; }

Fields change_fields(const Fields& row, Timing timing) {
  return merged(merged(row, time_of(timing)), {weight_field()});
}

Plan weighted(const Plan& rows, std::int64_t weight) {
  return extend(rows, {{weight_field(), number(weight)}});
}

Plan weighted(const Plan& rows, std::int64_t weight, const Expr& time) {
  return extend(rows, {{time_field(), time}, {weight_field(), number(weight)}});
}

Plan negated(const Plan& changes) { return extend(changes, {{weight_field(), -weight_field()}}); }
Plan insertions(const Plan& changes) { return filter(changes, {compare(weight_field(), ">", number(0))}); }
Plan retractions(const Plan& changes) { return filter(changes, {compare(weight_field(), "<", number(0))}); }

Plan net(const std::vector<Plan>& changes, const Fields& row, Timing timing) {
  const Fields fields = change_fields(row, timing);
  Plan all = union_all(fields, changes);
  const Fields groups = as_fields(all, merged(identity_of(row), time_of(timing)));
  return select(filter(aggregate(all, groups, {sum_of(weight_field(), weight_field())}),
                       {compare(weight_field(), "<>", number(0))}),
                fields);
}

Plan copies(const Plan& changes) {
  if (!changes) return nullptr;
  const Plan repeated =
      unnest(filter(changes, {compare(weight_field(), ">", number(1))}),
             {{field("copy", Type::bigint()), call("range", Type::bigint().list(), {weight_field()})}});
  return union_all(without(changes->fields, {weight_field()}),
                   {filter(changes, {equal(weight_field(), number(1))}), repeated});
}

std::vector<Plan> lifetimes(const Plan& rows, const Expr& until) {
  return {weighted(filter(rows, {compare(time_field(), ">", before_all())}), 1),
          weighted(filter(rows, {has_value(until)}), -1, until)};
}

Exprs identity_of(const Fields& row) {
  Exprs values = row;
  for (const Expr& each : row) {
    if (each.type().is_float()) {
      values.push_back(call("signbit", Type::boolean(), {each}));
    } else if (each.type().has_lookalikes()) {
      values.push_back(exactly(each));
    }
  }
  return values;
}

Exprs sortable_identity_of(const Fields& row) {
  Exprs values;
  for (const Expr& each : row) values.push_back(exactly(each));
  return values;
}

Call count_rows() { return {.result = field("rows", Type::bigint()), .function = "count_star"}; }

Call sum_of(const Expr& result, const Expr& term) {
  return {.result = result, .function = "sum", .args = {term}};
}

Call running_sum(const Expr& result, const Expr& term, const Exprs& order) {
  Call sum = sum_of(result, term);
  sum.order = ascending(order);
  sum.frame.unit = Frame::Unit::kRows;
  return sum;
}

Call neighbour(const char* lead_or_lag, const Expr& result, const Expr& value, const Exprs& order) {
  return {.result = result, .function = lead_or_lag, .args = {value}, .order = ascending(order)};
}

Plan Held::numbered(const Expr& number) const {
  if (!plan) return nullptr;
  TableScan scan = *plan->as<TableScan>();
  scan.columns.emplace_back(TableScan::kRowNumber);
  return make(std::move(scan), merged(plan->fields, {number}));
}

bool is_bulk(const Plan& changes) {
  return forced_path() == Path::kBulk || held_rows(changes) >= kLeastRowsForLookup;
}

bool lookup_pays(std::int64_t rows, const Plan& probe) {
  return probe && (forced_path() == Path::kIndexed ||
                   (rows >= kLeastRowsForLookup && held_rows(probe) <= rows / kScannedPerFetched));
}

std::vector<std::int64_t> Workspace::summary(const Plan& plan, std::vector<Call> calls) {
  if (!plan) return std::vector<std::int64_t>(calls.size());
  return numbers(aggregate(plan, {}, std::move(calls))).at(0);
}

}  // namespace headrace::plan
