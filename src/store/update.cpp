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
  const Held found =
      workspace.hold(select(join(JoinKind::kInner, relation.matching(workspace, gone, same_keys(row, other)),
                                 gone, conditions_of(same_keys(identity_of(row), identity_of(other)))),
                            {Layout::id(), which, weight_field()}));
  if (found.rows <= wanted) return found;
  const Expr copy = field("copy", Type::bigint());
  return workspace.hold(filter(window(found.plan, {which}, {{.result = copy, .function = "row_number"}}),
                               {compare(copy, "<=", -weight_field())}));
}

Plan as_past(const Relation& relation, const Plan& changes, const Expr& time) {
  return union_all(relation.layout().past_fields(), {extend(changes, {{Layout::since(), time}})});
}

}  // namespace

Update net_update(Workspace& workspace, const Relation& relation, const Plan& changes, Micros clock) {
  const Fields& row = relation.fields();
  const std::optional<Fields> key = relation.layout().key();
  // With a key, sound changes retract and insert each row at most once, and need no netting.
  const Held held = workspace.hold(key ? select(changes, change_fields(row, Timing::kNet))
                                       : net({changes}, row, Timing::kNet));
  if (!held.plan) return {};
  const std::vector<std::int64_t> weights = workspace.summary(
      held.plan, {sum_of(field("retracted", Type::bigint()),
                         call("greatest", Type::bigint(), {-weight_field(), number(0)})),
                  {.result = field("most", Type::bigint()), .function = "max", .args = {weight_field()}}});

  Update update{
      .net = held.plan, .past = as_past(relation, held.plan, number(clock)), .ended_rows = weights[0]};
  if (update.ended_rows > 0) {
    const Held ended = key ? workspace.hold(select(
                                 relation.matching(workspace, retractions(held.plan), same_keys(*key, *key)),
                                 {Layout::id()}))
                           : ended_copies(workspace, relation, held, update.ended_rows);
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
