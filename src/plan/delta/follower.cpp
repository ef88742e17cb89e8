#include "plan/delta/follower.h"

#include <algorithm>
#include <utility>

namespace headrace::plan {
namespace {

Exprs scanned(const RelationScan& scan, const Fields& relation) {
  Exprs values;
  for (const std::size_t column : scan.columns) values.push_back(relation.at(column));
  return values;
}

Plan project_carrying(const Plan& input, const Fields& fields, const Exprs& values, const Fields& carried) {
  Assignments assignments = assign(fields, values);
  assignments.insert(assignments.end(), carried.begin(), carried.end());
  return project(input, assignments);
}

// Applies a projection, filter or unnest to other rows, and lets their `carried` fields through.
Plan apply(const Node& node, const Plan& input, const Fields& carried) {
  if (const auto* op = node.as<Project>()) return project_carrying(input, node.fields, op->values, carried);
  if (const auto* op = node.as<Filter>()) return filter(input, {op->condition});
  return unnest(input, assign(without(node.fields, node.inputs[0]->fields), node.as<Unnest>()->lists));
}

Keys keys_over(Keys keys, const Fields& fields) {
  const FieldSet offered = fields_in(fields);
  std::erase_if(
      keys, [&](const Key& key) { return !reads_only(key.left, offered) || fields_in({key.left}).empty(); });
  return keys;
}

Keys substitute_keys(Keys keys, const Fields& fields, const Exprs& values) {
  const Substitution replacements = substitution(fields, values);
  for (Key& key : keys) key.left = substitute(key.left, replacements);
  return keys;
}

// DuckDB cannot try an expression that raises an error on purpose.
bool raises(const Expr& value) {
  return (value.kind() == Expr::Kind::kCall && value.text() == "error") ||
         std::ranges::any_of(value.args(), raises);
}

// The operator below any projections and filters.
const Node& base_of(const Plan& plan) {
  return plan->as<Project>() != nullptr || plan->as<Filter>() != nullptr ? base_of(plan->inputs[0]) : *plan;
}

}  // namespace

Plan resolve(const Plan& plan, const std::function<Plan(const RelationName&)>& rows) {
  return transform(plan, [&](const Plan& node) {
    const auto* scan = node->as<RelationScan>();
    if (scan == nullptr) return node;
    const Plan found = rows(scan->relation);
    return found ? project(found, assign(node->fields, scanned(*scan, found->fields)))
                 : or_empty(found, node->fields);
  });
}

Plan Follower::changes(const Plan& plan) {
  const Fields carried = change_fields({}, timing_);
  if (const auto* scan = plan->as<RelationScan>()) {
    return project_carrying(inputs_->changes(scan->relation, timing_), plan->fields,
                            scanned(*scan, inputs_->relation(scan->relation).fields()), carried);
  }
  if (plan->inputs.empty()) return nullptr;
  if (const auto* op = plan->as<Join>()) {
    if (!joined_.contains(plan)) joined_[plan] = join_changes_of(plan, *op);
    return joined_[plan];
  }
  if (plan->as<Union>() != nullptr) {
    std::vector<Plan> branches;
    for (const Plan& input : plan->inputs) branches.push_back(changes(input));
    return union_all(change_fields(plan->fields, timing_), branches);
  }
  return apply(*plan, changes(plan->inputs[0]), carried);
}

// Netting drops the changes that the plan does not show, before a join multiplies them. A join's own sides
// have been through this, and few of a bulk of whole rows would cancel.
Plan Follower::settled(const Plan& plan) {
  if (const auto known = settled_.find(plan); known != settled_.end()) return known->second;
  const auto* scan = plan->as<RelationScan>();
  const bool whole_rows =
      scan != nullptr && scan->columns.size() == inputs_->relation(scan->relation).fields().size();
  Plan found = changes(plan);
  if (!found || (whole_rows && is_bulk(found))) return found;
  const bool joins = base_of(plan).as<Join>() != nullptr;
  return settled_[plan] = workspace_->hold(joins ? found : net({found}, plan->fields, timing_)).plan;
}

Plan Follower::whole(const Plan& plan) const {
  return resolve(plan, [&](const RelationName& name) { return inputs_->relation(name).before(); });
}

bool Follower::is_read_whole(const Plan& plan, const Plan& probe) const {
  const auto* scan = base_of(plan).as<RelationScan>();
  return probe && scan != nullptr && !lookup_pays(inputs_->relation(scan->relation).rows(), probe);
}

JoinSide Follower::side(const Plan& plan) {
  const std::vector<Fields> unique = unique_keys(plan);
  return {plan->fields, unique.empty() ? std::nullopt : std::optional(unique.front()), settled(plan),
          [this, plan](const Plan& probe, const Keys& keys) { return matching(plan, probe, keys); },
          [this, plan](const Plan& probe) { return is_read_whole(plan, probe) ? whole(plan) : nullptr; }};
}

Plan Follower::join_changes_of(const Plan& plan, const Join& op) {
  const Plan& left = plan->inputs[0];
  const Plan& right = plan->inputs[1];
  if (op.kind == JoinKind::kInner) {
    for (const auto& [changing, other] : {std::pair(left, right), std::pair(right, left)}) {
      // A join's changes can flow straight into the next join if they are not needed for a lookup.
      if (base_of(changing).as<Join>() == nullptr || changes(other) ||
          !is_read_whole(other, changes(changing)))
        continue;
      return select(join(JoinKind::kInner, changes(changing), whole(other), op.conditions),
                    change_fields(plan->fields, timing_));
    }
    return join_changes(*workspace_, side(left), side(right),
                        split_conditions(op.conditions, left->fields, right->fields), timing_);
  }
  // A left join is its pairs, plus the left rows less those that have a match. The difference is only
  // sound once it is netted, and holding it keeps the engine from moving a later condition below that.
  const Fields left_changes = change_fields(left->fields, timing_);
  const Plan pairs = joined_[op.pairs] = workspace_->hold(changes(op.pairs)).plan;
  const Plan matched = select(changes(op.matched), left_changes);
  const Plan unmatched = workspace_->hold(net({settled(left), negated(matched)}, left->fields, timing_)).plan;
  return union_all(change_fields(plan->fields, timing_), {pairs, unmatched});
}

Plan Follower::matching(const Plan& plan, const Plan& probe, const Keys& keys) {
  if (!probe) return nullptr;
  if (const auto* scan = plan->as<RelationScan>()) {
    const Input& relation = inputs_->relation(scan->relation);
    const Exprs columns = scanned(*scan, relation.fields());
    Keys stored = keys_over(substitute_keys(keys, plan->fields, columns), relation.fields());
    // A filter above may be what keeps a key's expression from failing.
    std::erase_if(stored, [](const Key& key) { return raises(key.left); });
    for (Key& key : stored) {
      if (!key.left.is_field()) key.left = Expr(Expr::Kind::kTry, key.left.type(), "", {key.left});
    }
    return project(stored.empty() ? relation.before() : relation.matching(*workspace_, probe, stored),
                   assign(plan->fields, columns));
  }
  if (plan->inputs.empty()) return plan;
  if (const auto* op = plan->as<Join>()) return join_matching(plan, *op, probe, keys);
  if (plan->as<Union>() != nullptr) {
    std::vector<Plan> branches;
    for (const Plan& input : plan->inputs) branches.push_back(matching(input, probe, keys));
    return union_all(plan->fields, branches);
  }
  const auto* projection = plan->as<Project>();
  const Keys below = projection != nullptr ? substitute_keys(keys, plan->fields, projection->values) : keys;
  return apply(*plan, matching(plan->inputs[0], probe, keys_over(below, plan->inputs[0]->fields)), {});
}

// Finds the rows of the side that the keys say most about, then their partners on the other.
Plan Follower::join_matching(const Plan& plan, const Join& op, const Plan& probe, const Keys& keys) {
  const Plan& left = plan->inputs[0];
  const Plan& right = plan->inputs[1];
  const Keys on = split_conditions(op.conditions, left->fields, right->fields).keys;
  const Keys left_keys = keys_over(keys, left->fields);
  Keys right_keys = keys_over(keys, right->fields);
  // An unmatched row has NULLs on the right, so only a key that rejects those may start there.
  if (op.kind == JoinKind::kLeft) {
    std::erase_if(right_keys, [](const Key& key) { return key.nulls_match || !key.left.is_field(); });
  }
  const auto strength = [](const Plan& input, const Keys& own) {
    return std::pair(!own.empty() && identifies(left_values(own), unique_keys(input)), own.size());
  };
  if (strength(right, right_keys) > strength(left, left_keys)) {
    const Plan found = workspace_->hold(matching(right, probe, right_keys)).plan;
    return select(join(JoinKind::kInner, matching(left, found, on), found, op.conditions), plan->fields);
  }
  if (left_keys.empty()) return whole(plan);
  const Plan found = workspace_->hold(matching(left, probe, left_keys)).plan;
  const Plan partners = matching(right, found, flipped(on));
  return select(op.kind == JoinKind::kLeft ? left_join(found, partners, right->fields, op.conditions)
                                           : join(JoinKind::kInner, found, partners, op.conditions),
                plan->fields);
}

}  // namespace headrace::plan
