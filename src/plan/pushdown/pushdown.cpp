#include "plan/pushdown/pushdown.h"

#include <algorithm>
#include <format>

#include "base/text.h"
#include "plan/keys.h"
#include "plan/pushdown/postgres_sql.h"

namespace headrace::plan {
namespace {

// Shared parts are printed once for each use.
constexpr std::size_t kLargestPull = 500;

class Pusher {
 public:
  Pusher(const std::map<RelationName, SourceTable>& hollow, std::vector<SourceTable>& pulls)
      : hollow_(&hollow), pulls_(&pulls) {}

  Plan push(const Plan& plan) {
    Plan& done = done_[plan.get()];
    if (!done) done = pull(plan);
    if (!done) done = pull_with_some_conditions(plan);
    if (done) return done;
    std::vector<Plan> inputs;
    inputs.reserve(plan->inputs.size());
    for (const Plan& input : plan->inputs) inputs.push_back(push(input));
    if (inputs == plan->inputs) return done = plan;
    return done = make(plan->op, plan->fields, std::move(inputs));
  }

 private:
  Plan pull_with_some_conditions(const Plan& plan) {
    const auto* op = plan->as<Filter>();
    if (op == nullptr) return nullptr;
    Exprs there;
    Exprs here;
    for (const Expr& condition : conjuncts(op->condition))
      (is_portable(condition) ? there : here).push_back(condition);
    return there.empty() || here.empty() ? nullptr : filter(pull(filter(plan->inputs[0], there)), here);
  }

  // Null if no source can evaluate the plan.
  Plan pull(const Plan& plan) {
    if (plan->size > kLargestPull) return nullptr;
    SourceTable made;
    std::vector<Table>& inputs = made.table.inputs;
    const auto relation = [&](const RelationName& name) -> std::optional<std::string> {
      const auto found = hollow_->find(name);
      if (found == hollow_->end() || (!inputs.empty() && found->second.source != made.source))
        return std::nullopt;
      made.source = found->second.source;
      const Table& table = found->second.table;
      if (!std::ranges::contains(inputs, name, &Table::name))
        inputs.push_back({.name = name, .columns = table.columns, .key = table.key, .hollow = true});
      return std::format("t{}", std::ranges::find(inputs, name, &Table::name) - inputs.begin());
    };
    const auto query = postgres_select(plan, relation, [&](const RelationName& name, std::size_t column) {
      return hollow_->at(name).table.columns.at(column).name;
    });
    if (!query) return nullptr;

    Table& table = made.table;
    table.query = *query;
    RelationScan scan;
    for (const Expr& each : plan->fields) {
      scan.columns.push_back(table.columns.size());
      table.columns.push_back({std::format("c{}", table.columns.size()), each.type()});
    }
    if (table.columns.empty()) table.columns.push_back({"c0", Type::boolean()});
    if (const std::vector<Fields> keys = unique_keys(plan); !keys.empty() && !keys.front().empty()) {
      scan.keys = {keys.front()};
      for (const Expr& part : keys.front())
        table.key.push_back(
            static_cast<std::size_t>(std::ranges::find(plan->fields, part) - plan->fields.begin()));
    }
    scan.relation = table.name = {made.source, "_headrace_pull_" + digest(definition(table))};
    if (std::ranges::none_of(*pulls_, [&](const SourceTable& each) { return each.table.name == table.name; }))
      pulls_->push_back(std::move(made));
    return make(std::move(scan), plan->fields);
  }

  static std::string definition(const Table& table) {
    std::string text = table.name.text() + table.query + joined(table.inputs, "\n", definition);
    for (const Column& column : table.columns) text += quote_name(column.name) + column.type.name;
    for (const std::size_t place : table.key) text += std::format(" {}", place);
    return text;
  }

  const std::map<RelationName, SourceTable>* hollow_;
  std::vector<SourceTable>* pulls_;
  std::map<const Node*, Plan> done_;
};

}  // namespace

Plan push_down(const Plan& plan, const std::map<RelationName, SourceTable>& hollow,
               std::vector<SourceTable>& pulls) {
  return hollow.empty() ? plan : Pusher(hollow, pulls).push(plan);
}

}  // namespace headrace::plan
