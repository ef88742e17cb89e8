#include "store/update.h"

#include "store/relation.h"

namespace headrace {
namespace {

using namespace plan;  // NOLINT(google-build-using-namespace): this file does nothing but build plans.

// Picks, for each retraction, as many stored rows as it takes away.
Held ended_copies(Workspace& workspace, const Relation& relation, const Held& changes, std::int64_t wanted) {
  const Fields& row = relation.fields();
  const Fields other = fields_like(row);
  const Expr which = field("retraction", Type::bigint());
  const Plan gone =
      project(retractions(changes.numbered(which)),
              assign(merged(other, {which, weight_field()}), merged(row, {which, weight_field()})));
  Held found =
      workspace.hold(select(join(JoinKind::kInner, relation.matching(workspace, gone, same_keys(row, other)),
                                 gone, conditions_of(same_keys(identity_of(row), identity_of(other)))),
                            {Layout::id(), which, weight_field()}));
  if (found.rows <= wanted) return found;
  const Expr copy = field("copy", Type::bigint());
  return workspace.hold(filter(window(found.plan, {which}, {{.result = copy, .function = "row_number"}}),
                               {compare(copy, "<=", -weight_field())}));
}

Update by_row(Workspace& workspace, const Relation& relation, const Plan& changes) {
  const Held held = workspace.hold(net({changes}, relation.fields(), Timing::kNet));
  if (!held.plan) return {};
  const std::vector<std::int64_t> weights = workspace.summary(
      held.plan, {sum_of(field("retracted", Type::bigint()),
                         call("greatest", Type::bigint(), {-weight_field(), number(0)})),
                  {.result = field("most", Type::bigint()), .function = "max", .args = {weight_field()}}});
  Update update{.net = held.plan, .ended_rows = weights[0]};
  if (update.ended_rows > 0) {
    const Held ended = ended_copies(workspace, relation, held, update.ended_rows);
    if (ended.rows != update.ended_rows) throw Inconsistent();
    update.ended = select(ended.plan, {Layout::id()});
  }
  if (weights[1] > 0) {
    const Held rows = weights[1] == 1 ? held : workspace.hold(weighted(copies(held.plan), 1));
    update.added = relation.with_ids(insertions(rows.numbered(Layout::id())), null(Type::bigint()));
    update.ids_used = rows.rows;
  }
  return update;
}

// Sound changes retract and insert each key at most once, so they need no netting. Of a retracted row only
// the key is worked out; whoever wants the rest reads it from the relation.
Update by_key(Workspace& workspace, const Relation& relation, Plan changes, const Fields& key) {
  const Fields& row = relation.fields();
  // Planning a statement twice costs a small change more than holding it.
  const bool bulk = is_bulk(changes);
  if (!bulk) changes = workspace.hold(select(changes, change_fields(row, Timing::kNet))).plan;

  const Held retracted =
      workspace.hold(select(weighted(retractions(changes), -1), merged(key, {weight_field()})));
  const Plan inserted = select(insertions(changes), row);
  // Once most rows are deleted, the engine would move the rest anyway.
  if (bulk && retracted.rows > relation.rows() / 2) return relation.rewrite(workspace, retracted, inserted);
  const Held added = workspace.hold(inserted);
  const Plan stored = relation.matching(workspace, retracted.plan, same_keys(key, key));
  const Held ended = workspace.hold(select(stored, {Layout::id()}));
  if (ended.rows != retracted.rows) throw Inconsistent();
  return {.net = union_all(change_fields(row, Timing::kNet), {weighted(added.plan, 1), weighted(stored, -1)}),
          .added = relation.with_ids(added.numbered(Layout::id()), null(Type::bigint())),
          .ended = ended.plan,
          .ended_rows = ended.rows,
          .ids_used = added.rows};
}

Plan as_past(const Relation& relation, const Plan& changes, const Expr& time) {
  return union_all(relation.layout().past_fields(), {extend(changes, {{Layout::since(), time}})});
}

}  // namespace

Update net_update(Workspace& workspace, const Relation& relation, const Plan& changes, Micros clock) {
  if (!changes) return {};
  const std::optional<Fields> key = relation.layout().key();
  Update update = key ? by_key(workspace, relation, changes, *key) : by_row(workspace, relation, changes);
  update.past = as_past(relation, update.net, number(clock));
  return update;
}

Update timed_update(Workspace& workspace, const Relation& relation, const Plan& timed, Micros clock,
                    const std::optional<Plan>& net) {
  const Fields& row = relation.fields();
  const Plan held = net ? timed : workspace.hold(select(timed, change_fields(row, Timing::kTimed))).plan;
  Update update = net_update(workspace, relation, net.value_or(plan::net({held}, row, Timing::kNet)), clock);
  update.timed = held;
  update.past = as_past(relation, held, call("least", Type::bigint(), {time_field(), number(clock)}));
  return update;
}

}  // namespace headrace
