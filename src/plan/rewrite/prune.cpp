#include <algorithm>
#include <map>
#include <utility>

#include "plan/rewrite/rewrite.h"

namespace headrace::plan {
namespace {

void drop_unread(std::vector<Call>& calls, const FieldSet& wanted, Exprs& reads) {
  std::erase_if(calls, [&](const Call& call) { return !wanted.contains(call.result.id()); });
  for (const Call& call : calls) reads = merged(std::move(reads), reads_of(call));
}

template <class T>
std::vector<T> for_wanted(const std::vector<T>& items, const Fields& fields, const FieldSet& wanted) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (wanted.contains(fields[i].id())) kept.push_back(items[i]);
  }
  return kept;
}

class Pruner {
 public:
  // The result has exactly those of the plan's fields that `reads` read.
  Plan narrow(const Plan& plan, const Exprs& reads) {
    const Fields wanted = among(plan->fields, fields_in(reads));
    const auto* op = plan->as<Aggregate>();
    const Fields made = op != nullptr ? among(plan->fields, fields_in(merged(op->keys, wanted))) : wanted;
    Plan& pruned = done_[{plan.get(), fields_in(made)}];
    if (!pruned) pruned = std::visit([&](const auto& each) { return rebuild(*plan, each, made); }, plan->op);
    return select(pruned, wanted);
  }

 private:
  static Plan rebuild(const Node& node, RelationScan op, const Fields& wanted) {
    op.columns = for_wanted(op.columns, node.fields, fields_in(wanted));
    return make(std::move(op), wanted);
  }

  static Plan rebuild(const Node& node, Values op, const Fields& wanted) {
    for (Exprs& row : op.rows) row = for_wanted(row, node.fields, fields_in(wanted));
    return make(std::move(op), wanted);
  }

  Plan rebuild(const Node& node, const Project& op, const Fields& wanted) {
    const Exprs values = for_wanted(op.values, node.fields, fields_in(wanted));
    return project(narrow(node.inputs[0], values), assign(wanted, values));
  }

  Plan rebuild(const Node& node, const Filter& op, const Fields& wanted) {
    return filter(narrow(node.inputs[0], merged(wanted, {op.condition})), {op.condition});
  }

  Plan rebuild(const Node& node, const Unnest& op, const Fields& wanted) {
    return unnest(narrow(node.inputs[0], merged(wanted, op.lists)),
                  assign(without(node.fields, node.inputs[0]->fields), op.lists));
  }

  Plan rebuild(const Node& node, Union /*op*/, const Fields& wanted) {
    std::vector<Plan> inputs;
    inputs.reserve(node.inputs.size());
    for (const Plan& input : node.inputs) inputs.push_back(narrow(input, wanted));
    return union_all(wanted, inputs);
  }

  Plan rebuild(const Node& node, const Join& op, const Fields& wanted) {
    const Exprs reads = merged(wanted, op.conditions);
    return join(op.kind, narrow(node.inputs[0], reads), narrow(node.inputs[1], reads), op.conditions);
  }

  Plan rebuild(const Node& node, Aggregate op, const Fields& wanted) {
    if (wanted.empty()) return make(Values{{{}}}, {});
    Exprs reads = op.keys;
    drop_unread(op.calls, fields_in(wanted), reads);
    return aggregate(narrow(node.inputs[0], reads), op.keys, std::move(op.calls));
  }

  Plan rebuild(const Node& node, Window op, const Fields& wanted) {
    Exprs reads = merged(wanted, op.keep);
    drop_unread(op.calls, fields_in(reads), reads);
    if (op.calls.empty()) return filter(narrow(node.inputs[0], reads), op.keep);
    const Plan input = narrow(node.inputs[0], merged(reads, op.partition));
    Fields fields = merged(op.partition, wanted);
    return make(std::move(op), std::move(fields), {input});
  }

  // Table scans and domains do not occur in a normalized model.
  static Plan rebuild(const Node& node, const std::variant<TableScan, Domain>& /*op*/,
                      const Fields& /*wanted*/) {
    return make(node.op, node.fields);
  }

  std::map<std::pair<const Node*, FieldSet>, Plan> done_;
};

}  // namespace

Plan prune(const Plan& plan) { return Pruner().narrow(plan, plan->fields); }

}  // namespace headrace::plan
