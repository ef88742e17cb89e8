#include "engine/duckdb/printer.h"

#include <algorithm>
#include <array>
#include <format>
#include <stdexcept>
#include <utility>
#include <vector>

#include "base/text.h"
#include "engine/duckdb/expr_printer.h"

namespace headrace::duckdb {
namespace {

using plan::Expr;
using plan::Node;
using plan::Plan;
using Texts = std::vector<std::string>;

// A FROM clause that is still open to more joins and conditions. Flat SQL binds faster than nested.
struct Clause {
  std::string from;
  Texts where;
  Scope scope;
  bool joins = false;

  [[nodiscard]] std::string select(const Texts& values) const {
    std::size_t place = 0;
    const std::string list =
        joined(values, ", ", [&](const std::string& value) { return value + " AS " + column_name(place++); });
    return std::format("SELECT {} FROM {}{}{}", values.empty() ? "1 AS filler" : list, from,
                       where.empty() ? "" : " WHERE ", joined(where, " AND "));
  }

  [[nodiscard]] Texts print(const plan::Exprs& values) const {
    Texts texts;
    for (const Expr& value : values) texts.push_back(print_expr(value, scope));
    return texts;
  }
};

class Printer {
 public:
  explicit Printer(Qualify qualify) : qualify_(qualify) {}

  Clause open(const Plan& plan) {
    return std::visit([&](const auto& op) { return open(*plan, op); }, plan->op);
  }

  // A single table or subquery, with no pending conditions.
  Clause closed(const Plan& plan) { return close(open(plan), plan->fields); }

 private:
  std::string alias() { return std::format("t{}", ++aliases_); }

  Clause close(Clause clause, const plan::Fields& fields) {
    if (!clause.joins && clause.where.empty()) return clause;
    return subquery(clause.select(clause.print(fields)), fields);
  }

  Clause subquery(const std::string& select, const plan::Fields& fields) {
    const std::string name = alias();
    Clause clause{.from = std::format("({}) AS {}", select, name)};
    for (std::size_t i = 0; i < fields.size(); ++i)
      clause.scope[fields[i].id()] = name + "." + column_name(i);
    return clause;
  }

  Clause open(const Node& node, const plan::TableScan& op) {
    const std::string name = alias();
    Clause clause{.from = std::format("{} AS {}", print_table(op.table, qualify_), name)};
    for (std::size_t i = 0; i < op.columns.size(); ++i) {
      const bool numbers =
          op.table.place != plan::TableName::Place::kPublic && op.columns[i] == plan::TableScan::kRowNumber;
      clause.scope[node.fields[i].id()] = name + "." + (numbers ? "rowid" : quote_name(op.columns[i]));
    }
    return clause;
  }

  Clause open(const Node& node, const plan::Values& op) {
    const Clause one_row{.from = "(SELECT 1)"};
    if (op.rows.empty()) {
      Texts nulls;
      for (const Expr& each : node.fields) nulls.push_back(print_cast("NULL", each.type()));
      return subquery(one_row.select(nulls) + " WHERE false", node.fields);
    }
    Texts names{"filler"};
    for (std::size_t i = 0; i < node.fields.size(); ++i) names.push_back(column_name(i));
    const std::string rows = joined(op.rows, ", ", [](const plan::Exprs& row) {
      return std::format("(1{}{})", row.empty() ? "" : ", ", print_exprs(row, {}));
    });
    return subquery(std::format("FROM (VALUES {}) AS v({})", rows, joined(names, ", ")), node.fields);
  }

  Clause open(const Node& node, const plan::Project& op) {
    Clause input = open(node.inputs[0]);
    const Texts values = input.print(op.values);
    if (!std::ranges::all_of(op.values, &Expr::is_field)) return subquery(input.select(values), node.fields);
    input.scope.clear();
    for (std::size_t i = 0; i < values.size(); ++i) input.scope[node.fields[i].id()] = values[i];
    return input;
  }

  Clause open(const Node& node, const plan::Filter& op) {
    Clause input = open(node.inputs[0]);
    input.where.push_back(print_expr(op.condition, input.scope));
    return input;
  }

  Clause open(const Node& node, const plan::Unnest& op) {
    const Clause input = open(node.inputs[0]);
    Texts values = input.print(node.inputs[0]->fields);
    for (const std::string& list : input.print(op.lists)) values.push_back("unnest(" + list + ")");
    return subquery(input.select(values), node.fields);
  }

  Clause open(const Node& node, const plan::Union& /*op*/) {
    return subquery(joined(node.inputs, " UNION ALL ",
                           [&](const Plan& branch) {
                             const Clause input = open(branch);
                             return input.select(input.print(node.fields));
                           }),
                    node.fields);
  }

  Clause open(const Node& node, const plan::Join& op) {
    constexpr std::array kKinds{"INNER", "LEFT", "SEMI", "ANTI"};
    Clause left = open(node.inputs[0]);
    if (!left.where.empty()) left = close(std::move(left), node.inputs[0]->fields);
    const Clause right = closed(node.inputs[1]);
    Scope both = left.scope;
    for (const auto& entry : right.scope) {
      if (!both.insert(entry).second) throw std::logic_error("the sides of a join share a field");
    }
    left.from += std::format(" {} JOIN {} ON {}", kKinds.at(std::to_underlying(op.kind)), right.from,
                             print_expr(plan::all_of(op.conditions), both));
    left.joins = true;
    if (node.fields.size() > node.inputs[0]->fields.size()) left.scope = std::move(both);
    return left;
  }

  Clause open(const Node& node, const plan::Aggregate& op) {
    const Clause input = open(node.inputs[0]);
    const Texts keys = input.print(op.keys);
    Texts values = keys;
    for (const plan::Call& call : op.calls) values.push_back(print_aggregate(call, input.scope));
    return subquery(input.select(values) + (keys.empty() ? "" : " GROUP BY " + joined(keys, ", ")),
                    node.fields);
  }

  Clause open(const Node& node, const plan::Window& op) {
    const Clause input = open(node.inputs[0]);
    plan::Fields fields = node.inputs[0]->fields;
    Texts values = input.print(fields);
    for (const plan::Call& call : op.calls) {
      fields.push_back(call.result);
      values.push_back(print_window(call, op.partition, input.scope));
    }
    Clause clause = subquery(input.select(values), fields);
    clause.where = clause.print(op.keep);
    const plan::FieldSet shown = plan::fields_in(node.fields);
    std::erase_if(clause.scope, [&](const auto& entry) { return !shown.contains(entry.first); });
    return clause;
  }

  static Clause open(const Node& /*node*/, const std::variant<plan::RelationScan, plan::Domain>& /*op*/) {
    throw std::logic_error("a plan reached the engine with an unresolved input");
  }

  Qualify qualify_;
  int aliases_ = 0;
};

}  // namespace

std::string column_name(std::size_t place) { return std::format("c{}", place); }

std::string print_table(const plan::TableName& table, Qualify qualify) {
  using Place = plan::TableName::Place;
  const auto& [schema, name] = table.name;
  if (table.place == Place::kScratch) return std::format("{}.main.{}", schema, name);
  const std::string own =
      table.place == Place::kInternal ? kInternalSchema : (schema.empty() ? "main" : schema);
  return std::format("{}{}.{}", qualify == Qualify::kFully ? std::string(kWarehouseCatalog) + "." : "",
                     quote_name(own), quote_name(name));
}

std::string print_select(const Plan& plan, Qualify qualify) {
  const Clause clause = Printer(qualify).open(plan);
  Texts values;
  for (const Expr& each : plan->fields) values.push_back(print_cast(clause.scope.at(each.id()), each.type()));
  return clause.select(values);
}

std::string print_delete(const Plan& scan, const Plan& probe, const plan::Exprs& conditions) {
  Printer printer(Qualify::kFully);
  Clause table = printer.open(scan);
  if (probe) {
    Clause other = printer.closed(probe);
    table.from += " USING " + other.from;
    table.scope.merge(other.scope);
  }
  return std::format("DELETE FROM {} WHERE {}", table.from,
                     print_expr(plan::all_of(conditions), table.scope));
}

}  // namespace headrace::duckdb
