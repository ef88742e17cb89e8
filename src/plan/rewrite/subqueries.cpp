#include "plan/rewrite/subqueries.h"

#include <algorithm>
#include <utility>

namespace headrace::plan {
namespace {

struct Flagged {
  Plan plan;
  Expr found;
};

// `left`, each row once, with whether it has a match.
Flagged flag_matches(const Plan& left, const Plan& right, const Exprs& conditions) {
  const Matches matches = matches_of(join(JoinKind::kInner, left, right, conditions));
  const Expr flag = field("match", Type::boolean());
  return {
      join(JoinKind::kLeft, left, extend(matches.plan, {{flag, truth(true)}}), conditions_of(matches.keys)),
      has_value(flag)};
}

Plan unmatched(const Plan& left, const Plan& right, const Exprs& conditions) {
  const auto [plan, found] = flag_matches(left, right, conditions);
  return select(filter(plan, {negation(found)}), left->fields);
}

// Joins each left row to one summary of the right rows that `correlation` gives it.
Plan join_summary(const Plan& left, Plan right, const Exprs& correlation, std::vector<Call> calls) {
  Keys keys = split_conditions(correlation, left->fields, right->fields).keys;
  const Fields groups = as_fields(right, right_values(keys));
  for (Key& key : keys) key.right = field_like(key.right);
  Assignments results = assign(right_values(keys), groups);
  for (const Call& call : calls) results.emplace_back(call.result);
  return join(JoinKind::kLeft, left, project(aggregate(right, merged({}, groups), std::move(calls)), results),
              conditions_of(keys));
}

// `x op ANY (subquery)` is true with a match, else NULL if a comparison is unknown, else false.
Plan mark_join(const Join& op, const Plan& left, const Plan& right) {
  Exprs correlation;
  Exprs tests;
  for (const Expr& condition : op.conditions) {
    const bool correlates = !split_conditions({condition}, left->fields, right->fields).keys.empty();
    (correlates && condition.text() == kSame ? correlation : tests).push_back(condition);
  }
  const auto finish = [&](const Plan& plan, const Expr& found, const Expr& unknown) {
    return select(
        extend(plan, {{*op.mark, choose(found, truth(true), only_if(negation(unknown), truth(false)))}}),
        merged(left->fields, {*op.mark}));
  };
  if (tests.size() != 1 || tests[0].text().contains("DISTINCT")) {
    const Flagged matched = flag_matches(left, right, op.conditions);
    if (tests.empty()) return finish(matched.plan, matched.found, truth(false));
    const Flagged unknown = flag_matches(matched.plan, right, merged(correlation, {is_null(all_of(tests))}));
    return finish(unknown.plan, matched.found, unknown.found);
  }

  const Expr& value = tests[0].args()[0];
  const Expr& candidate = tests[0].args()[1];
  const Expr rows = field("rows", Type::bigint());
  const Expr known = field("known", Type::bigint());
  const Expr unknown =
      coalesce(all_of({compare(rows, ">", number(0)), any_of({is_null(value), compare(known, "<", rows)})}),
               truth(false));
  std::vector<Call> calls{{.result = rows, .function = "count_star"},
                          {.result = known, .function = "count", .args = {candidate}}};
  if (tests[0].text() == kEqual) {
    const Flagged matched = flag_matches(left, right, op.conditions);
    return finish(join_summary(matched.plan, right, correlation, std::move(calls)), matched.found, unknown);
  }
  // If any candidate satisfies an inequality, one of the two extremes does.
  Exprs found;
  for (const char* function : {"min", "max"}) {
    calls.push_back({.result = field(function, candidate.type()), .function = function, .args = {candidate}});
    found.push_back(compare(value, tests[0].text(), calls.back().result));
  }
  return finish(join_summary(left, right, correlation, std::move(calls)), any_of(found), unknown);
}

Plan single_join(const Exprs& conditions, const Plan& left, const Plan& right) {
  const Keys keys = split_conditions(conditions, left->fields, right->fields).keys;
  if (identifies(right_values(keys), unique_keys(right)))
    return join(JoinKind::kLeft, left, right, conditions);
  const Expr rows = field("rows", Type::bigint());
  const Expr complaint = literal("a subquery used as a value returned more than one row", Type::text());
  std::vector<Call> calls{{.result = rows, .function = "count_star"}};
  Assignments values;
  for (const Expr& each : right->fields) {
    calls.push_back({.result = field_like(each), .function = "first", .args = {each}, .any_order = true});
    values.emplace_back(each, choose(compare(rows, ">", number(1)), call("error", each.type(), {complaint}),
                                     calls.back().result));
  }
  return select(extend(join_summary(left, right, conditions, std::move(calls)), values),
                merged(left->fields, right->fields));
}

}  // namespace

Matches matches_of(const Plan& pairs) {
  const Plan& left = pairs->inputs[0];
  const Exprs& conditions = pairs->as<Join>()->conditions;
  auto [keys, residual] = split_conditions(conditions, left->fields, pairs->inputs[1]->fields);
  Plan source = pairs->inputs[1];
  if (!residual.empty()) {
    const Fields read = among(left->fields, fields_in(conditions));
    keys = same_keys(read, read);
    source = pairs;
  }
  const Exprs values = right_values(keys);
  for (Key& key : keys) key.right = field_like(key.right);
  const Fields fields = right_values(keys);
  return {distinct(project(source, assign(fields, values)), fields), keys};
}

Plan lower_join(const Join& op, const Plan& left, const Plan& right) {
  switch (op.kind) {
    case JoinKind::kInner:
    case JoinKind::kLeft: return join(op.kind, left, right, op.conditions);
    case JoinKind::kSemi: {
      const Matches matches = matches_of(join(JoinKind::kInner, left, right, op.conditions));
      return select(join(JoinKind::kInner, left, matches.plan, conditions_of(matches.keys)), left->fields);
    }
    case JoinKind::kAnti: return unmatched(left, right, op.conditions);
    case JoinKind::kFull: {
      const Plan kept_left = join(JoinKind::kLeft, left, right, op.conditions);
      // NOLINTNEXTLINE(readability-suspicious-call-argument): the right rows that match no left one.
      return union_all(kept_left->fields, {kept_left, unmatched(right, left, op.conditions)});
    }
    case JoinKind::kMark: return mark_join(op, left, right);
    case JoinKind::kSingle: return single_join(op.conditions, left, right);
  }
  std::unreachable();
}

Plan domain_of(const Plan& plan, const Fields& fields, const Fields& results) {
  // Earlier subqueries only add columns. Looking past them keeps the plan from doubling with each one.
  const auto* op = plan->as<Join>();
  const auto* projection = plan->as<Project>();
  if (projection != nullptr || (op != nullptr && op->kind == JoinKind::kLeft)) {
    const Fields below =
        projection != nullptr ? substitute(fields, substitution(plan->fields, projection->values)) : fields;
    const Fields& offered = plan->inputs[0]->fields;
    if (std::ranges::all_of(below, [&](const Expr& each) { return std::ranges::contains(offered, each); })) {
      return domain_of(plan->inputs[0], below, results);
    }
  }
  return distinct(project(plan, assign(results, fields)), results);
}

}  // namespace headrace::plan
