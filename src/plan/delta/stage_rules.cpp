#include "plan/delta/stage_rules.h"

#include <utility>

namespace headrace::plan {
namespace {

// The stored rows of the groups that `probe` names, in the plan's fields.
Plan stored_groups(Workspace& workspace, const Plan& plan, const Input& stored, const Fields& keys,
                   const Plan& probe) {
  const Fields own = substitute(keys, substitution(plan->fields, stored.fields()));
  const Plan rows = keys.empty() ? stored.before() : stored.matching(workspace, probe, same_keys(own, keys));
  return project(rows, assign(plan->fields, stored.fields()));
}

Plan totals_changes(Follower& follower, const Plan& plan, const Input& stored) {
  Workspace& workspace = follower.workspace();
  const auto& [keys, calls] = *plan->as<Aggregate>();
  const Timing timing = follower.timing();
  std::vector<Call> sums;
  Assignments known;
  Exprs moved;
  for (const Call& call : calls) {
    sums.push_back(sum_of(call.result, cast(call.args[0], call.result.type()) * weight_field()));
    known.emplace_back(call.result, coalesce(call.result, number(0)));
    moved.push_back(compare(call.result, "<>", number(0)));
  }
  const Plan grouped = aggregate(follower.changes(plan->inputs[0]), merged(keys, time_of(timing)), sums);
  const Plan steps = workspace.hold(filter(extend(grouped, known), {any_of(moved)})).plan;
  if (!steps) return nullptr;
  const Plan before = workspace.hold(stored_groups(workspace, plan, stored, keys, steps)).plan;
  // Without keys there is one row even for no input.
  const Exprs exists = keys.empty() ? Exprs{} : Exprs{compare(calls.front().result, ">", number(0))};
  const Fields fields = change_fields(plan->fields, timing);

  sums.clear();
  if (timing == Timing::kNet) {
    for (const Call& call : calls) sums.push_back(sum_of(call.result, call.result));
    const Plan after = filter(aggregate(union_all(plan->fields, {before, steps}), keys, sums), exists);
    return union_all(fields, {weighted(before, -1), weighted(after, 1)});
  }
  const Expr until = field("until", Type::bigint());
  Assignments totals;
  for (const Call& call : calls) {
    sums.push_back(running_sum(field_like(call.result), call.result, {time_field()}));
    totals.emplace_back(call.result, sums.back().result);
  }
  sums.push_back(neighbour("lead", until, time_field(), {time_field()}));
  const Plan all =
      union_all(merged(plan->fields, {time_field()}), {weighted(before, 1, before_all()), steps});
  const Plan states = workspace.hold(filter(extend(window(all, sortable(keys), sums), totals), exists)).plan;
  return union_all(fields, lifetimes(states, until));
}

// Runs an aggregate or window over other rows, apart for each value of `apart`.
Plan run_over(const Node& node, const Plan& rows, const Fields& apart) {
  Operator op = node.op;
  if (auto* window = std::get_if<Window>(&op)) {
    window->partition = merged(window->partition, apart);
    return rows ? make(std::move(op), merged(node.fields, apart), {rows}) : nullptr;
  }
  const auto& [keys, calls] = *node.as<Aggregate>();
  return aggregate(or_empty(rows, merged(node.inputs[0]->fields, apart)), merged(keys, apart), calls);
}

// Pairs every time at which a group changed with the rows that it then had.
Plan rerun_in_time(Workspace& workspace, const Node& node, const Fields& keys, const Plan& changes,
                   const Plan& rows_before, const Plan& result_before) {
  const Fields& row = node.inputs[0]->fields;
  const Fields group = fields_like(keys);
  const Expr until = field("until", Type::bigint());
  const Expr previous = field("previous", Type::bigint());
  Assignments named = assign(group, keys);
  named.emplace_back(time_field());
  const Plan moments =
      workspace
          .hold(window(distinct(project(changes, named), merged(group, {time_field()})), group,
                       {neighbour("lead", until, time_field(), {time_field()}),
                        neighbour("lag", previous, time_field(), {time_field()})}))
          .plan;
  const Plan timeline =
      union_all(change_fields(row, Timing::kTimed), {weighted(rows_before, 1, before_all()), changes});
  const Plan states = pair_in_time(workspace, {weighted(moments, 1), merged(group, {until}), number(1)},
                                   {timeline, row, number(0)}, {.keys = same_keys(group, keys)});
  const Fields apart{time_field(), until};
  const Plan rows = workspace.hold(select(states, change_fields(merged(row, apart), Timing::kNet))).plan;
  Plan results = run_over(node, copies(rows), apart);
  if (keys.empty() && node.as<Aggregate>() != nullptr) {
    const Plan emptied = restrict(JoinKind::kAnti, moments, rows, same_keys({time_field()}, {time_field()}));
    results = union_all(merged(node.fields, apart),
                        {results, join(JoinKind::kInner, emptied, run_over(node, nullptr, {}), {})});
  }
  std::vector<Plan> parts = lifetimes(workspace.hold(results).plan, until);
  parts.push_back(weighted(join(JoinKind::kInner, result_before, filter(moments, {is_null(previous)}),
                                conditions_of(same_keys(keys, group))),
                           -1));
  return net(parts, node.fields, Timing::kTimed);
}

Plan rerun_changes(Follower& follower, const Plan& plan, const Input& stored) {
  Workspace& workspace = follower.workspace();
  const Plan& input = plan->inputs[0];
  const Plan changes = follower.settled(input);
  if (!changes) return nullptr;
  const Fields& keys =
      plan->as<Window>() != nullptr ? plan->as<Window>()->partition : plan->as<Aggregate>()->keys;
  const Keys changed = same_keys(keys, keys);
  Plan before = follower.matching(input, changes, changed);
  if (!keys.empty()) before = restrict(JoinKind::kSemi, before, changes, changed);
  const Plan result_before = stored_groups(workspace, plan, stored, keys, changes);
  if (follower.timing() == Timing::kTimed)
    return rerun_in_time(workspace, *plan, keys, changes, before, result_before);

  // Only the rows that a change names need netting; a large group's others pass straight through.
  const Exprs identity = identity_of(input->fields);
  const Keys identical = same_keys(identity, identity);
  const Plan touched =
      workspace
          .hold(net({weighted(restrict(JoinKind::kSemi, before, changes, identical), 1), changes},
                    input->fields, Timing::kNet))
          .plan;
  const Plan rows =
      union_all(input->fields, {restrict(JoinKind::kAnti, before, changes, identical), copies(touched)});
  return net({weighted(run_over(*plan, rows, {}), 1), weighted(result_before, -1)}, plan->fields,
             Timing::kNet);
}

}  // namespace

Plan stage_changes(Follower& follower, const Stage& stage, const Input& stored) {
  switch (stage.rule) {
    case Stage::Rule::kFollow: return follower.changes(stage.plan);
    case Stage::Rule::kTotals: return totals_changes(follower, stage.plan, stored);
    case Stage::Rule::kRerun: return rerun_changes(follower, stage.plan, stored);
  }
  std::unreachable();
}

}  // namespace headrace::plan
