#include "plan/stages.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "plan/keys.h"
#include "plan/rewrite/subqueries.h"

namespace headrace::plan {
namespace {

constexpr const char* kStageSchema = "_headrace";

bool is_exact(const Type& type) { return type.is_integer() || type.is_decimal(); }

bool has_running_total(const Call& call) {
  const std::string& name = call.function;
  if (name == "sum" || name == "avg" || name == "mean") return is_exact(call.args[0].type());
  return name == "count_star" || name == "count" ||
         (!call.distinct &&
          (name == "count_if" || name == "countif" || name == "bool_and" || name == "bool_or"));
}

// Collects the sums from which an aggregate's results follow.
class Sums {
 public:
  Sums() { (void)total(number(1), Type::bigint()); }

  Expr result_of(const Call& call) {
    const Expr counts = call.filter.value_or(truth(true));
    if (call.function == "count_star") return call.filter ? count(counts) : calls_.front().result;
    const Expr value = call.filter ? only_if(counts, call.args[0]) : call.args[0];
    Expr known = count(has_value(value));
    if (call.function == "count") return known;
    return only_if(compare(known, ">", number(0)), over_known(call, value, known));
  }

  [[nodiscard]] const std::vector<Call>& calls() const { return calls_; }

 private:
  Expr over_known(const Call& call, const Expr& value, const Expr& known) {
    if (call.function == "bool_and") return equal(count(value), known);
    if (call.function == "bool_or") return compare(count(value), ">", number(0));
    if (value.type() == Type::boolean()) return cast(count(value), call.result.type());
    const Type wide = value.type().is_decimal() ? Type::decimal(38, value.type().scale()) : Type::hugeint();
    const Expr sum = total(value, wide);
    if (call.function == "sum") return cast(sum, call.result.type());
    return plan::call("exact_average", call.result.type(), {sum, known, null(value.type())});
  }

  Expr count(const Expr& condition) { return total(choose(condition, number(1), number(0)), Type::bigint()); }

  Expr total(const Expr& term, const Type& type) {
    for (const Call& call : calls_) {
      if (call.args[0] == term && call.result.type() == type) return call.result;
    }
    calls_.push_back({.result = field("total", type), .function = "sum", .args = {term}});
    return calls_.back().result;
  }

  std::vector<Call> calls_;
};

class Splitter {
 public:
  explicit Splitter(std::string model) : model_(std::move(model)) {}

  std::vector<Stage> split(const Plan& plan) && {
    const Plan root = transform(plan, [&](const Plan& node) { return stage(node); });
    stages_.push_back({.name = {.name = model_}, .plan = root});
    return std::move(stages_);
  }

 private:
  Plan stage(const Plan& node) {
    if (const auto* op = node->as<Aggregate>();
        op != nullptr && std::ranges::all_of(op->calls, has_running_total)) {
      return select(totals(node->inputs[0], op->keys, op->calls), node->fields);
    }
    if (node->as<Aggregate>() != nullptr || node->as<Window>() != nullptr) {
      // Finding a group's rows must not mean joining them again.
      const Plan& input = node->inputs[0];
      const Plan rows = reads_one_relation(input) ? input : store(Stage::Rule::kFollow, input);
      return store(Stage::Rule::kRerun, make(node->op, node->fields, {rows}));
    }
    if (const auto* op = node->as<Join>(); op != nullptr && op->kind == JoinKind::kLeft)
      return outer(*node, *op);
    return node;
  }

  static bool reads_one_relation(const Plan& plan) {
    return plan->inputs.empty() || (plan->inputs.size() == 1 && reads_one_relation(plan->inputs[0]));
  }

  Plan outer(const Node& node, Join op) {
    const Plan& left = node.inputs[0];
    const Plan& right = node.inputs[1];
    op.pairs = join(JoinKind::kInner, left, right, op.conditions);
    op.matched = op.pairs;
    const Keys keys = split_conditions(op.conditions, left->fields, right->fields).keys;
    if (!identifies(right_values(keys), unique_keys(right))) {
      const Matches matches = matches_of(op.pairs);
      // Only the distinct at the top of the matches is new; all below it is staged already.
      const bool keyed = matches.plan->as<Aggregate>() != nullptr;
      const Plan counted = stage(keyed ? matches.plan : matches.plan->inputs[0]);
      op.matched =
          join(JoinKind::kInner, left, select(counted, matches.plan->fields), conditions_of(matches.keys));
    }
    return make(std::move(op), node.fields, node.inputs);
  }

  // Each DISTINCT argument gets totals of its own over its distinct values, joined back by the keys.
  Plan totals(const Plan& input, const Fields& keys, std::vector<Call> calls) {
    const auto found = std::ranges::find_if(calls, &Call::distinct);
    if (found == calls.end()) {
      Sums sums;
      Assignments results = assign(keys, keys);
      for (const Call& call : calls) results.emplace_back(call.result, sums.result_of(call));
      return project(store(Stage::Rule::kTotals, aggregate(input, keys, sums.calls())), results);
    }
    const Expr value = field_like(found->args[0]);
    const Plan values =
        extend(input, {{value, found->filter ? only_if(*found->filter, found->args[0]) : found->args[0]}});
    const Call over_values{.result = found->result, .function = found->function, .args = {value}};
    calls.erase(found);
    Plan counted = totals(totals(values, merged(keys, {value}), {}), keys, {over_values});
    if (calls.empty()) return counted;
    const Fields renamed = fields_like(keys);
    Assignments right = assign(renamed, keys);
    right.emplace_back(over_values.result);
    return join(JoinKind::kInner, totals(input, keys, std::move(calls)), project(counted, right),
                conditions_of(same_keys(keys, renamed)));
  }

  Plan store(Stage::Rule rule, const Plan& plan) {
    stages_.push_back({stage_name(model_, std::to_string(stages_.size() + 1)), rule, plan});
    RelationScan scan{stages_.back().name, std::vector<std::size_t>(plan->fields.size()), unique_keys(plan)};
    std::ranges::iota(scan.columns, 0);
    return make(std::move(scan), plan->fields);
  }

  std::string model_;
  std::vector<Stage> stages_;
};

}  // namespace

std::vector<Stage> split_into_stages(const Plan& plan, const std::string& model) {
  return Splitter(model).split(plan);
}

bool is_stage(const RelationName& name) { return name.schema == kStageSchema; }

RelationName stage_name(const std::string& model, const std::string& part) {
  return {kStageSchema, model + "/" + part};
}

Plan whole_stage(const Stage& stage) {
  if (stage.rule != Stage::Rule::kTotals) return stage.plan;
  Assignments totals;
  for (const Call& call : stage.plan->as<Aggregate>()->calls) {
    totals.emplace_back(call.result, coalesce(call.result, number(0)));
  }
  return extend(stage.plan, totals);
}

}  // namespace headrace::plan
