#include <algorithm>
#include <map>
#include <utility>

#include "plan/rewrite/rewrite.h"
#include "plan/rewrite/subqueries.h"

namespace headrace::plan {
namespace {

// Substituting a projection into a condition copies it; this stops chains of them from exploding.
constexpr std::size_t kLargestCopiedExpression = 200;

// Moves the conditions that satisfy `wanted` out of `conditions`.
template <class Predicate>
Exprs take_if(Exprs& conditions, Predicate wanted) {
  Exprs taken;
  Exprs rest;
  for (const Expr& condition : conditions) (wanted(condition) ? taken : rest).push_back(condition);
  conditions = std::move(rest);
  return taken;
}

Exprs take_over(Exprs& conditions, const Fields& fields) {
  const FieldSet offered = fields_in(fields);
  return take_if(conditions, [&](const Expr& condition) { return reads_only(condition, offered); });
}

// Conjuncts, with those that all branches of an OR share brought out: they may be a join's keys.
Exprs split(const Exprs& conditions) {
  Exprs parts;
  for (const Expr& part : conjuncts(all_of(conditions))) {
    if (part.kind() == Expr::Kind::kOr) {
      Exprs common = conjuncts(part.args()[0]);
      for (const Expr& branch : part.args()) common = without(common, without(common, conjuncts(branch)));
      parts = merged(std::move(parts), common);
    }
    parts = merged(std::move(parts), {part});
  }
  return parts;
}

class Normalizer {
 public:
  explicit Normalizer(const Plan& root) { count_parents(root); }

  // `conditions` apply to the plan's result.
  Plan push(const Plan& plan, const Exprs& conditions) {
    if (parents_[plan.get()] < 2) return rewrite(plan, conditions);
    auto& shared = shared_[plan.get()];
    if (!shared) shared = rewrite(plan, {});
    return filter(shared, conditions);
  }

 private:
  void count_parents(const Plan& plan) {
    if (++parents_[plan.get()] > 1) return;
    for (const Plan& input : plan->inputs) count_parents(input);
  }

  Plan rewrite(const Plan& plan, Exprs conditions) {
    if (const auto* op = plan->as<Filter>())
      return push(plan->inputs[0], merged(split({op->condition}), conditions));
    if (const auto* op = plan->as<Join>()) {
      return is_plain_inner(*op) ? inner_joins(plan, conditions)
                                 : other_join(*plan, *op, std::move(conditions));
    }
    if (const auto* op = plan->as<Domain>()) {
      const Plan& domain = domains_.at(op->join);
      return filter(project(domain, assign(plan->fields, domain->fields)), conditions);
    }
    const Exprs below = take_pushable(*plan, conditions);
    std::vector<Plan> inputs;
    for (const Plan& input : plan->inputs) inputs.push_back(push(input, below));
    Operator op = plan->op;
    if (auto* window = std::get_if<Window>(&op)) window->keep = std::exchange(conditions, {});
    return filter(make(std::move(op), plan->fields, std::move(inputs)), conditions);
  }

  static Exprs take_pushable(const Node& node, Exprs& conditions) {
    if (const auto* op = node.as<Project>()) {
      const Substitution values = substitution(node.fields, op->values);
      const Exprs taken = take_if(conditions, [&](const Expr& condition) {
        return substitute(condition, values).size() <= condition.size() + kLargestCopiedExpression;
      });
      return split(substitute(taken, values));
    }
    if (node.as<Union>() != nullptr) return std::exchange(conditions, {});
    if (node.as<Unnest>() != nullptr) return take_over(conditions, node.inputs[0]->fields);
    Fields keys;
    if (const auto* op = node.as<Aggregate>()) keys = op->keys;
    if (const auto* op = node.as<Window>()) keys = op->partition;
    // A condition could tell apart the lookalikes that share a group.
    std::erase_if(keys, [](const Expr& key) { return key.type().has_lookalikes(); });
    return keys.empty() ? Exprs{} : take_over(conditions, keys);
  }

  static bool is_plain_inner(const Join& op) { return op.kind == JoinKind::kInner && !op.domain; }

  void flatten(const Plan& plan, std::vector<Plan>& leaves, Exprs& conditions) {
    for (const Plan& input : plan->inputs) {
      const auto* op = input->as<Join>();
      const bool joins = op != nullptr && is_plain_inner(*op);
      if ((joins || input->as<Filter>() != nullptr) && parents_[input.get()] < 2) {
        flatten(input, leaves, conditions);
      } else {
        leaves.push_back(input);
      }
    }
    const auto* op = plan->as<Join>();
    conditions =
        merged(conditions, split(op != nullptr ? op->conditions : Exprs{plan->as<Filter>()->condition}));
  }

  // Keeps the written order, except that a table waits until an equality ties it to those before.
  Plan inner_joins(const Plan& plan, const Exprs& outer) {
    std::vector<Plan> leaves;
    Exprs conditions;
    flatten(plan, leaves, conditions);
    conditions = merged(std::move(conditions), outer);
    for (Plan& leaf : leaves) leaf = push(leaf, take_over(conditions, leaf->fields));
    Plan joined = leaves.front();
    leaves.erase(leaves.begin());
    while (!leaves.empty()) {
      auto next = std::ranges::find_if(leaves, [&](const Plan& leaf) {
        return !split_conditions(conditions, joined->fields, leaf->fields).keys.empty();
      });
      if (next == leaves.end()) next = leaves.begin();
      joined = join(JoinKind::kInner, joined, *next,
                    take_over(conditions, merged(joined->fields, (*next)->fields)));
      leaves.erase(next);
    }
    return select(joined, plan->fields);
  }

  Plan other_join(const Node& node, Join op, Exprs conditions) {
    const bool full = op.kind == JoinKind::kFull;
    if (op.kind != JoinKind::kMark) op.conditions = split(op.conditions);
    const Plan left = push(node.inputs[0], full ? Exprs{} : take_over(conditions, node.inputs[0]->fields));
    if (op.domain) domains_[op.domain->id()] = domain_of(left, op.correlated, fields_like(op.correlated));
    const bool filters_right = !full && op.kind != JoinKind::kMark;
    const Plan right =
        push(node.inputs[1], filters_right ? take_over(op.conditions, node.inputs[1]->fields) : Exprs{});
    return filter(select(lower_join(op, left, right), node.fields), conditions);
  }

  std::map<const Node*, int> parents_;
  std::map<const Node*, Plan> shared_;
  std::map<FieldId, Plan> domains_;
};

}  // namespace

Plan normalize(const Plan& plan) { return Normalizer(plan).push(plan, {}); }

}  // namespace headrace::plan
