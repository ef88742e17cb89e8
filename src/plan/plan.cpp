#include "plan/plan.h"

#include <algorithm>
#include <map>

namespace headrace::plan {
namespace {

Fields with_results(Fields fields, const std::vector<Call>& calls) {
  for (const Call& call : calls) fields.push_back(call.result);
  return fields;
}

Plan padded(const Plan& input, const Fields& fields) {
  if (!input) return nullptr;
  const FieldSet present = fields_in(input->fields);
  Assignments assignments;
  for (const Expr& each : fields) {
    assignments.emplace_back(each, present.contains(each.id()) ? each : null(each.type()));
  }
  return project(input, assignments);
}

}  // namespace

Assignments assign(const Fields& fields, const Exprs& values) {
  Assignments assignments;
  for (std::size_t i = 0; i < fields.size(); ++i) assignments.emplace_back(fields[i], values.at(i));
  return assignments;
}

Plan make(Operator op, Fields fields, std::vector<Plan> inputs) {
  std::size_t size = 1;
  for (const Plan& input : inputs) size = std::min(size + input->size, kSaturatedSize);
  return std::make_shared<Node>(std::move(op), std::move(fields), std::move(inputs), size);
}

Plan project(const Plan& input, const Assignments& assignments) {
  if (!input) return nullptr;
  Fields fields;
  Exprs values;
  for (const auto& [target, value] : assignments) {
    fields.push_back(target);
    values.push_back(value);
  }
  if (fields == values && fields == input->fields) return input;
  return make(Project{std::move(values)}, std::move(fields), {input});
}

Plan select(const Plan& input, const Fields& fields) { return project(input, assign(fields, fields)); }

Plan extend(const Plan& input, const Assignments& assignments) {
  if (!input) return nullptr;
  Assignments all = assign(input->fields, input->fields);
  for (const Assignment& added : assignments) {
    const auto found = std::ranges::find(all, added.field, &Assignment::field);
    if (found == all.end()) {
      all.push_back(added);
    } else {
      *found = added;
    }
  }
  return project(input, all);
}

Plan filter(const Plan& input, const Exprs& conditions) {
  if (!input || conditions.empty()) return input;
  return make(Filter{all_of(conditions)}, input->fields, {input});
}

Plan unnest(const Plan& input, const Assignments& lists) {
  if (!input) return nullptr;
  Fields fields = input->fields;
  Unnest op;
  for (const auto& [element, list] : lists) {
    fields.push_back(element);
    op.lists.push_back(list);
  }
  return make(std::move(op), std::move(fields), {input});
}

Plan union_all(const Fields& fields, const std::vector<Plan>& inputs) {
  std::vector<Plan> branches;
  for (const Plan& input : inputs) {
    if (input) branches.push_back(padded(input, fields));
  }
  if (branches.size() < 2) return branches.empty() ? nullptr : branches.front();
  return make(Union{}, fields, std::move(branches));
}

Plan join(JoinKind kind, const Plan& left, const Plan& right, Exprs conditions) {
  if (!left || !right) return kind == JoinKind::kAnti ? left : nullptr;
  const bool pairs = kind != JoinKind::kSemi && kind != JoinKind::kAnti;
  return make(Join{.kind = kind, .conditions = std::move(conditions)},
              pairs ? merged(left->fields, right->fields) : left->fields, {left, right});
}

Plan left_join(const Plan& left, const Plan& right, const Fields& right_fields, Exprs conditions) {
  if (!left) return nullptr;
  if (!right) return padded(left, merged(left->fields, right_fields));
  return join(JoinKind::kLeft, left, right, std::move(conditions));
}

Plan aggregate(const Plan& input, const Fields& keys, std::vector<Call> calls) {
  if (!input) return nullptr;
  Fields fields = with_results(keys, calls);
  return make(Aggregate{keys, std::move(calls)}, std::move(fields), {input});
}

Plan distinct(const Plan& input, const Fields& fields) {
  if (!fields.empty()) return aggregate(input, fields);
  // Without keys an aggregate has a row even for no input, so group by a constant.
  const Expr constant = field("any", Type::boolean());
  return select(aggregate(project(input, {{constant, truth(true)}}), {constant}), {});
}

Plan window(const Plan& input, const Exprs& partition, std::vector<Call> calls) {
  if (!input) return nullptr;
  Fields fields = with_results(input->fields, calls);
  Plan source = input;
  const Fields keys = as_fields(source, partition);
  return make(Window{.partition = merged({}, keys), .calls = std::move(calls)}, std::move(fields), {source});
}

Fields as_fields(Plan& input, const Exprs& values) {
  Fields fields;
  Assignments computed;
  for (const Expr& value : values) {
    fields.push_back(value.is_field() ? value : field_like(value));
    if (!value.is_field()) computed.emplace_back(fields.back(), value);
  }
  input = extend(input, computed);
  return fields;
}

Plan or_empty(const Plan& plan, const Fields& fields) { return plan ? plan : make(Values{}, fields); }

Order ascending(const Exprs& values) {
  Order order;
  for (const Expr& value : values) order.push_back({.value = value});
  return order;
}

Exprs values_of(const Order& order) {
  Exprs values;
  for (const Ordering& each : order) values.push_back(each.value);
  return values;
}

Exprs reads_of(const Call& call) {
  Exprs reads = merged(merged(call.args, values_of(call.argument_order)), values_of(call.order));
  for (const auto& optional : {call.filter, call.frame.start.offset, call.frame.end.offset}) {
    if (optional) reads.push_back(*optional);
  }
  return reads;
}

Plan transform(const Plan& plan, const std::function<Plan(const Plan&)>& change) {
  std::map<const Node*, Plan> done;
  const auto visit = [&](this const auto& self, const Plan& node) -> Plan {
    if (const auto found = done.find(node.get()); found != done.end()) return found->second;
    std::vector<Plan> inputs;
    for (const Plan& input : node->inputs) inputs.push_back(self(input));
    const Plan rebuilt = inputs == node->inputs ? node : make(node->op, node->fields, std::move(inputs));
    return done[node.get()] = change(rebuilt);
  };
  return visit(plan);
}

}  // namespace headrace::plan
