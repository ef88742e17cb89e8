#include "plan/rewrite/lower.h"

#include <algorithm>
#include <utility>

namespace headrace::plan {

Plan take(const Plan& input, const Exprs& partition, const Order& order, const Expr& skip,
          const std::optional<Expr>& count) {
  const Expr place = field("place", Type::bigint());
  const bool skips = skip != number(0);
  Exprs conditions;
  if (skips) conditions.push_back(compare(place, ">", skip));
  if (count)
    conditions.push_back(compare(place, "<=", skips ? cast(skip, Type::hugeint()) + *count : *count));
  if (conditions.empty()) return input;
  return filter(window(input, partition, {{.result = place, .function = "row_number", .order = order}}),
                conditions);
}

Plan set_operation(SetOperation operation, const Fields& fields, const Plan& left, const Plan& right) {
  const Expr from_left = field("left", Type::boolean());
  const Expr in_left = field("left rows", Type::bigint());
  const Expr in_right = field("right rows", Type::bigint());
  const Plan counted = aggregate(
      union_all(merged(fields, {from_left}),
                {extend(left, {{from_left, truth(true)}}), extend(right, {{from_left, truth(false)}})}),
      fields,
      {{.result = in_left, .function = "count_star", .filter = from_left},
       {.result = in_right, .function = "count_star", .filter = negation(from_left)}});
  const Expr in_both = call("least", Type::bigint(), {in_left, in_right});
  const auto repeated = [&](const Expr& times) {
    return unnest(counted, {{field("copy", Type::bigint()), call("range", Type::bigint().list(), {times})}});
  };
  switch (operation) {
    case SetOperation::kExcept: return filter(counted, {equal(in_right, number(0))});
    case SetOperation::kIntersect: return filter(counted, {compare(in_both, ">", number(0))});
    case SetOperation::kExceptAll: return repeated(in_left - in_right);
    case SetOperation::kIntersectAll: return repeated(in_both);
  }
  std::unreachable();
}

Plan group_by_sets(const Plan& input, const GroupingSets& grouping, const std::vector<Call>& calls) {
  Fields fields = merged(grouping.key_results, grouping.grouping_results);
  for (const Call& call : calls) fields.push_back(call.result);
  std::vector<Plan> branches;
  for (const std::vector<std::size_t>& set : grouping.sets) {
    Fields keys;
    Assignments results;
    for (const std::size_t place : set) {
      keys = merged(std::move(keys), {grouping.keys[place]});
      results.emplace_back(grouping.key_results[place], grouping.keys[place]);
    }
    for (std::size_t i = 0; i < grouping.groupings.size(); ++i) {
      std::int64_t left_out = 0;
      for (const std::size_t place : grouping.groupings[i]) {
        left_out = (2 * left_out) + (std::ranges::contains(set, place) ? 0 : 1);
      }
      results.emplace_back(grouping.grouping_results[i], number(left_out));
    }
    branches.push_back(extend(aggregate(input, keys, calls), results));
  }
  return union_all(fields, branches);
}

Plan until_next(const Plan& right, Exprs& conditions) {
  const auto is_equality = [](const Expr& each) { return each.text() == kEqual || each.text() == kSame; };
  const Expr& inequality = *std::ranges::find_if_not(conditions, is_equality);
  const Expr& left_time = inequality.args()[0];
  const Expr& right_time = inequality.args()[1];
  Exprs partition;
  for (const Expr& condition : conditions) {
    if (is_equality(condition)) partition.push_back(condition.args()[1]);
  }
  const Expr next = field("next", right_time.type());
  const Plan spans =
      window(right, partition,
             {{.result = next,
               .function = "lead",
               .args = {right_time},
               .order = {{.value = right_time, .descending = inequality.text().starts_with('<')}}}});
  const Expr before_next = any_of({is_null(next), negation(compare(left_time, inequality.text(), next))});
  conditions.push_back(before_next);
  return spans;
}

}  // namespace headrace::plan
