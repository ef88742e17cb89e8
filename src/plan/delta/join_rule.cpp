#include "plan/delta/join_rule.h"

namespace headrace::plan {
namespace {

Exprs all_conditions(const JoinKeys& on) { return merged(conditions_of(on.keys), on.residual); }

// Joins changes to weighted rows.
Plan pair(const Plan& changes, const Plan& rows, const Fields& row_fields, const Exprs& conditions) {
  const Expr copies = field("copies", Type::bigint());
  Assignments other = assign(row_fields, row_fields);
  other.emplace_back(copies, weight_field());
  return extend(join(JoinKind::kInner, changes, project(rows, other), conditions),
                {{weight_field(), weight_field() * copies}});
}

// Those of a side's earlier rows that it does not retract, weighted.
Plan kept(const JoinSide& side, const Plan& before) {
  const Plan retracted = retractions(side.changes);
  if (!retracted) return weighted(before, 1);
  if (side.unique) {
    return weighted(restrict(JoinKind::kAnti, before, retracted, same_keys(*side.unique, *side.unique)), 1);
  }
  return insertions(net({weighted(before, 1), retracted}, side.fields, Timing::kNet));
}

Timeline timeline(const JoinSide& side, const Plan& before, std::int64_t first_step) {
  return {union_all(change_fields(side.fields, Timing::kTimed),
                    {weighted(before, 1, before_all()), side.changes}),
          side.fields,
          choose(compare(weight_field(), "<", number(0)), number(first_step), number(first_step + 2))};
}

// Rows whose key is NULL match nothing, yet they would all share one partition.
Plan keyed(const Timeline& side, const Fields& keys, const Keys& own, const Expr& step) {
  Exprs matchable;
  for (const Key& key : own) {
    if (!key.nulls_match) matchable.push_back(has_value(key.left));
  }
  Assignments added = assign(keys, left_values(own));
  added.emplace_back(step, side.step);
  return extend(filter(side.plan, matchable), added);
}

}  // namespace

Plan join_changes(Workspace& workspace, const JoinSide& left, const JoinSide& right, const JoinKeys& on,
                  Timing timing) {
  const Fields fields = change_fields(merged(left.fields, right.fields), timing);
  const JoinKeys mirrored{flipped(on.keys), on.residual};
  const Exprs conditions = all_conditions(on);
  // Where rows go straight into a join, picking the matching ones first would only join them twice.
  const auto before = [](const JoinSide& side, const Plan& probe, const Keys& keys,
                         bool only_joined) -> Plan {
    if (!probe) return nullptr;
    const Plan all = only_joined ? side.unsearched(probe) : nullptr;
    return select(all ? all : side.matching(probe, keys), side.fields);
  };
  const bool one_sided = !left.changes || !right.changes;
  const Plan left_before =
      before(left, right.changes, on.keys, one_sided || (timing == Timing::kNet && left.unique));
  Plan right_before =
      before(right, left.changes, mirrored.keys, one_sided || (timing == Timing::kNet && right.unique));
  if (one_sided) {
    return union_all(fields, {join(JoinKind::kInner, left.changes, right_before, conditions),
                              join(JoinKind::kInner, left_before, right.changes, conditions)});
  }
  if (timing == Timing::kTimed) {
    return union_all(
        fields,
        {pair_in_time(workspace, timeline(left, nullptr, 0), timeline(right, right_before, 1), on),
         pair_in_time(workspace, timeline(right, nullptr, 1), timeline(left, left_before, 0), mirrored)});
  }
  if (!right.unique || !right.unsearched(left.changes)) right_before = workspace.hold(right_before).plan;
  const Plan right_after =
      union_all(change_fields(right.fields, timing), {kept(right, right_before), insertions(right.changes)});
  return union_all(fields, {join(JoinKind::kInner, retractions(left.changes), right_before, conditions),
                            pair(insertions(left.changes), right_after, right.fields, conditions),
                            pair(right.changes, kept(left, left_before), left.fields, conditions)});
}

// Numbers each key's points in time order. A row then lives from one such number to another, and
// spelling those numbers out turns the overlap into an equality.
Plan pair_in_time(Workspace& workspace, const Timeline& points, const Timeline& changes, const JoinKeys& on) {
  if (!points.plan || !changes.plan) return nullptr;
  const Fields keys = fields_like(left_values(on.keys));
  const Expr step = field("step", Type::bigint());
  const Expr is_point = field("is point", Type::bigint());
  const Expr seen = field("points seen", Type::bigint());
  const Expr total = field("points", Type::bigint());
  const Exprs in_time{time_field(), step};
  const Plan both =
      union_all(merged(change_fields(merged(merged(points.fields, changes.fields), keys), Timing::kTimed),
                       {step, is_point}),
                {extend(keyed(points, keys, on.keys, step), {{is_point, number(1)}}),
                 extend(keyed(changes, keys, flipped(on.keys), step), {{is_point, number(0)}})});
  Call count_all = running_sum(total, is_point, in_time);
  count_all.frame.end.side = Frame::Bound::Side::kFollowing;
  const Plan numbered =
      workspace.hold(window(both, keys, {running_sum(seen, is_point, in_time), count_all})).plan;

  const Expr alive = field("alive", Type::bigint());
  const Expr next_seen = field("next", Type::bigint());
  const Expr point = field("point", Type::bigint());
  const Plan spans =
      window(filter(numbered, {equal(is_point, number(0)), compare(total, ">", number(0))}),
             sortable_identity_of(changes.fields),
             {running_sum(alive, weight_field(), in_time), neighbour("lead", next_seen, seen, in_time)});
  const Expr points_met =
      call("range", Type::bigint().list(), {seen + number(1), coalesce(next_seen, total) + number(1)});
  const Plan met = extend(unnest(filter(spans, {compare(alive, ">", number(0))}), {{point, points_met}}),
                          {{weight_field(), alive}});
  const Plan asked = select(filter(numbered, {equal(is_point, number(1))}),
                            merged(change_fields(points.fields, Timing::kTimed), {seen}));
  return pair(asked, met, merged(changes.fields, {point}), merged({equal(seen, point)}, all_conditions(on)));
}

}  // namespace headrace::plan
