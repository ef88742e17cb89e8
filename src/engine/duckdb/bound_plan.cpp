#include "engine/duckdb/bound_plan.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <format>
#include <limits>
#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "plan/rewrite/lower.h"

namespace headrace::duckdb {
namespace {

using namespace plan;  // NOLINT(google-build-using-namespace): this file does nothing but build plans.

constexpr std::uint64_t kNoIndex = std::numeric_limits<std::uint64_t>::max();

struct Read {
  Plan plan;
  Fields columns;  // What the parent's references by place mean; the plan may have more.
  Order order;     // DuckDB keeps a subquery's ORDER BY, and users rely on that.
};

Fields appended(Fields first, const Fields& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Fields mapped(const Fields& columns, const Json& places) {
  if (places.empty()) return columns;
  Fields kept;
  for (const Json& place : places) kept.push_back(columns.at(place));
  return kept;
}

Order followed_by(Order order, const Order& ties) {
  order.insert(order.end(), ties.begin(), ties.end());
  return order;
}

Read renamed(const Plan& plan, const Exprs& values, const Fields& fields) {
  return {project(plan, assign(fields, values)), fields};
}

Fields fields_of_types(const Json& types) {
  Fields fields;
  for (const Json& type : types) fields.push_back(field("value", read_type(type)));
  return fields;
}

std::optional<Expr> read_limit(const Json& limit) {
  const std::string form = limit.at("type");
  if (form == "UNSET") return std::nullopt;
  const auto rows = limit.at("constant_integer").get<std::int64_t>();
  if (form != "CONSTANT_VALUE") throw UnknownForm("a LIMIT that is not a constant number of rows");
  return number(rows);
}

class Reader {
 public:
  explicit Reader(const DeclaredKeys& keys) : keys_(&keys) {}

  Read read(const Json& op) {
    using Method = Read (Reader::*)(const Json&);
    static const std::map<std::string, Method> methods{
        {"LOGICAL_GET", &Reader::get},
        {"LOGICAL_PROJECTION", &Reader::projection},
        {"LOGICAL_FILTER", &Reader::selection},
        {"LOGICAL_UNNEST", &Reader::unnesting},
        {"LOGICAL_CROSS_PRODUCT", &Reader::joining},
        {"LOGICAL_COMPARISON_JOIN", &Reader::joining},
        {"LOGICAL_ANY_JOIN", &Reader::joining},
        {"LOGICAL_ASOF_JOIN", &Reader::joining},
        {"LOGICAL_DELIM_JOIN", &Reader::joining},
        {"LOGICAL_DELIM_GET", &Reader::domain},
        {"LOGICAL_AGGREGATE_AND_GROUP_BY", &Reader::grouping},
        {"LOGICAL_WINDOW", &Reader::windowing},
        {"LOGICAL_DISTINCT", &Reader::deduplication},
        {"LOGICAL_ORDER_BY", &Reader::ordering},
        {"LOGICAL_LIMIT", &Reader::limit},
        {"LOGICAL_UNION", &Reader::combination},
        {"LOGICAL_EXCEPT", &Reader::combination},
        {"LOGICAL_INTERSECT", &Reader::combination},
        {"LOGICAL_MATERIALIZED_CTE", &Reader::cte},
        {"LOGICAL_CTE_REF", &Reader::cte_reference},
        {"LOGICAL_EXPRESSION_GET", &Reader::values},
    };
    const std::string form = op.at("type");
    if (form == "LOGICAL_DUMMY_SCAN") return {one_row(), {null(Type::bigint())}};
    const auto found = methods.find(form);
    if (found != methods.end()) return (this->*found->second)(op);
    throw UnknownForm("a " + absl::StrReplaceAll(absl::AsciiStrToLower(form),
                                                 {{"logical_", ""}, {"cte", "CTE"}, {"_", " "}}));
  }

 private:
  static Plan one_row() { return make(Values{{{}}}, {}); }

  Read child(const Json& op, std::size_t place = 0) { return read(op.at("children").at(place)); }

  Read get(const Json& op) {
    if (op.at("name") != "seq_scan") return table_function(op);
    const Json& table = op.at("function_data");
    RelationScan scan{{table.at("schema") == "main" ? "" : table.at("schema"), table.at("table")}};
    if (!keys_->contains(scan.relation)) throw UnknownForm("the table " + scan.relation.text());
    // The row id stands in wherever no column is read; the binder has refused any real use of it.
    Fields columns;
    Fields fields;
    for (const Json& column : op.at("column_indexes")) {
      const auto place = column.at("index").get<std::uint64_t>();
      if (place >= op.at("names").size()) {
        columns.push_back(null(Type::bigint()));
        continue;
      }
      scan.columns.push_back(place);
      fields.push_back(field(op.at("names")[place], read_type(op.at("returned_types")[place])));
      columns.push_back(fields.back());
    }
    for (const std::vector<std::size_t>& key : keys_->at(scan.relation)) {
      Fields parts;
      for (std::size_t i = 0; i < fields.size(); ++i) {
        if (std::ranges::contains(key, scan.columns[i])) parts.push_back(fields[i]);
      }
      if (parts.size() == key.size()) scan.keys.push_back(std::move(parts));
    }
    return {make(std::move(scan), std::move(fields)), std::move(columns)};
  }

  // `range`, `generate_series` and `unnest` in FROM are lists, unnested.
  Read table_function(const Json& op) {
    const std::string name = op.at("name");
    if ((name != "unnest" && name != "range" && name != "generate_series") || op.at("names").size() != 1 ||
        op.value("ordinality_idx", kNoIndex) != kNoIndex) {
      throw UnknownForm("the table function " + name + "()");
    }
    Read input{one_row()};
    for (const Json& value : member(op, "parameters")) input.columns.push_back(read_value(value));
    Exprs args = input.columns;
    if (!member(op, "children").empty()) {
      input = lateral_arguments(op.at("children")[0]);
      args.assign(input.columns.begin(), input.columns.begin() + std::ssize(op.at("input_table_types")));
    }
    const Expr element = field(name, read_type(op.at("returned_types")[0]));
    const Expr list = name == "unnest" ? args.at(0) : call(name, element.type().list(), args);
    const Json& passed = member(op, "projected_input");
    return {unnest(input.plan, {{element, list}}),
            appended({element}, passed.empty() ? Fields{} : mapped(input.columns, passed))};
  }

  // Below a table function, DuckDB leaves references as (table, column) instead of by place.
  Read lateral_arguments(Json op) {
    const Json& source = member(op, "children").empty() ? op : op.at("children")[0];
    const Json table = member(source, "table_index");
    const auto resolve = [&](this const auto& self, Json& part) -> void {
      if (part.is_object() && member(part, "expression_class") == "BOUND_COLUMN_REF") {
        if (part.at("binding").at("table_index") != table)
          throw UnknownForm("a subquery as a table function's argument");
        part = Json{{"expression_class", "BOUND_REF"}, {"index", part.at("binding").at("column_index")}};
      } else if (part.is_structured()) {
        for (Json& inner : part) self(inner);
      }
    };
    resolve(op);
    return read(op);
  }

  Read values(const Json& op) {
    if (op.at("children")[0].at("type") != "LOGICAL_DUMMY_SCAN")
      throw UnknownForm("a subquery or outer column in VALUES");
    Values rows;
    for (const Json& row : op.at("expressions")) rows.rows.push_back(read_exprs(row, {}));
    const Fields fields = fields_of_types(op.at("expr_types"));
    return {make(std::move(rows), fields), fields};
  }

  Read projection(const Json& op) {
    Read input = child(op);
    const Fields columns = as_fields(input.plan, read_exprs(op.at("expressions"), input.columns));
    const Fields sorted = among(input.plan->fields, fields_in(values_of(input.order)));
    return {select(input.plan, merged(merged({}, columns), sorted)), columns, input.order};
  }

  Read selection(const Json& op) {
    const Read input = child(op);
    return {filter(input.plan, read_exprs(op.at("expressions"), input.columns)),
            mapped(input.columns, member(op, "projection_map")), input.order};
  }

  Read unnesting(const Json& op) {
    Read input = child(op);
    Assignments lists;
    for (const Json& each : op.at("expressions")) {
      lists.emplace_back(field("element", read_type(each.at("return_type"))),
                         read_expr(each.at("child"), input.columns));
      input.columns.push_back(lists.back().field);
    }
    return {unnest(input.plan, lists), input.columns};
  }

  // Reads the left side of a correlated join, and the values that the right side takes from it.
  Read outer_side(const Json& op, Fields& correlated) {
    const Json& below = op.at("children")[0];
    const Json& calls = member(below, "expressions");
    const bool numbered =
        below.at("type") == "LOGICAL_WINDOW" && member(calls.at(0), "alias") == "delim_index";
    Read input = numbered ? child(below) : read(below);
    const Expr number = field("outer row", Type::bigint());
    if (numbered) input.columns.push_back(number);
    Exprs values = read_exprs(op.at("duplicate_eliminated_columns"), input.columns);
    if (numbered) {
      // DuckDB joins on a row number where the values hold lists. That would shift with every change,
      // and the values themselves, packed into one, serve as well.
      Exprs members;
      std::vector<std::string> types;
      for (const Expr& value : without(values, {number})) {
        const std::string name = std::format("v{}", members.size());
        members.emplace_back(Expr::Kind::kNamed, value.type(), name, Exprs{value});
        types.push_back(name + " " + value.type().name);
      }
      const Expr packed = call("struct_pack", {"STRUCT(" + joined(types, ", ") + ")"}, members);
      input.columns.back() = as_fields(input.plan, {packed}).front();
      std::ranges::replace(values, number, input.columns.back());
    }
    correlated = as_fields(input.plan, values);
    return input;
  }

  Read joining(const Json& op) {
    static const std::map<std::string, JoinKind> kinds{
        {"INNER", JoinKind::kInner}, {"LEFT", JoinKind::kLeft},    {"RIGHT", JoinKind::kLeft},
        {"FULL", JoinKind::kFull},   {"SEMI", JoinKind::kSemi},    {"ANTI", JoinKind::kAnti},
        {"MARK", JoinKind::kMark},   {"SINGLE", JoinKind::kSingle}};
    const std::string kind = op.value("join_type", "INNER");
    const bool correlates = op.at("type") == "LOGICAL_DELIM_JOIN";
    const bool as_of = op.at("type") == "LOGICAL_ASOF_JOIN";
    Join how{.kind = kinds.at(kind)};
    Read left = correlates ? outer_side(op, how.correlated) : child(op, 0);
    if (correlates) {
      how.domain = field("domain", Type::boolean());
      domains_.push_back(how);
    }
    const Read right = child(op, 1);
    if (correlates) domains_.pop_back();

    for (const Json& each : member(op, "conditions")) {
      how.conditions.push_back(read_comparison(each.at("comparison"),
                                               read_expr(each.at("left"), left.columns),
                                               read_expr(each.at("right"), right.columns)));
    }
    for (const char* name : {"condition", "predicate"}) {
      if (member(op, name).is_null()) continue;
      if (as_of || how.kind == JoinKind::kMark) throw UnknownForm("an extra condition in this kind of join");
      how.conditions.push_back(read_expr(op.at(name), appended(left.columns, right.columns)));
    }

    Fields columns = mapped(left.columns, member(op, "left_projection_map"));
    Fields fields = left.plan->fields;
    if (how.kind == JoinKind::kMark) {
      how.mark = columns.emplace_back(fields.emplace_back(field("subquery", Type::boolean())));
    } else if (how.kind != JoinKind::kSemi && how.kind != JoinKind::kAnti) {
      columns = appended(columns, mapped(right.columns, member(op, "right_projection_map")));
      fields = appended(fields, right.plan->fields);
    }
    std::vector<Plan> inputs{left.plan, right.plan};
    if (as_of) {
      inputs[1] = until_next(right.plan, how.conditions);
      if (how.kind != JoinKind::kSemi && how.kind != JoinKind::kAnti)
        fields = merged(fields, inputs[1]->fields);
    }
    if (kind == "RIGHT") std::swap(inputs[0], inputs[1]);
    return {make(std::move(how), std::move(fields), std::move(inputs)), std::move(columns)};
  }

  Read domain(const Json& op) {
    const Join& around = domains_.at(domains_.size() - 1);
    if (around.correlated.size() != op.at("chunk_types").size())
      throw UnknownForm("this nesting of subqueries");
    const Fields fields = fields_like(around.correlated);
    return {make(Domain{around.domain->id()}, fields), fields};
  }

  Read grouping(const Json& op) {
    const Json& below = op.at("children")[0];
    // The binder's own aggregates, for EXISTS and for a subquery used as a value, have no grouping index.
    const bool internal = op.at("groupings_index") == kNoIndex && member(op, "groups").empty();
    const bool exists = internal && op.at("expressions").size() == 1 && below.at("type") == "LOGICAL_LIMIT";
    Read input = exists ? child(below) : read(below);
    std::vector<Call> calls;
    Fields results;
    for (const Json& each : member(op, "expressions")) {
      Call& added = calls.emplace_back(read_call(each, input.columns));
      added.any_order = internal;
      if (added.argument_order.empty() && !added.distinct && follows_input_order(added))
        added.argument_order = input.order;
      results.push_back(added.result);
    }
    if (exists) {
      return renamed(aggregate(input.plan, {}, calls),
                     {call("least", Type::bigint(), {results[0], number(1)})}, fields_like(results));
    }

    GroupingSets sets{.keys = as_fields(input.plan, read_exprs(member(op, "groups"), input.columns))};
    sets.key_results = fields_like(sets.keys);
    for (const Json& set : member(op, "grouping_sets")) sets.sets.push_back(set);
    if (sets.sets.empty()) std::ranges::iota(sets.sets.emplace_back(sets.keys.size()), 0);
    for (const Json& arguments : member(op, "grouping_functions")) {
      sets.groupings.push_back(arguments);
      sets.grouping_results.push_back(field("grouping", Type::bigint()));
    }
    return {group_by_sets(input.plan, sets, calls),
            appended(appended(sets.key_results, results), sets.grouping_results)};
  }

  static bool follows_input_order(const Call& call) {
    constexpr std::array<std::string_view, 9> kNames{"list",    "array_agg",    "string_agg",
                                                     "listagg", "group_concat", "first",
                                                     "last",    "arbitrary",    "any_value"};
    return !call.any_order && std::ranges::contains(kNames, call.function);
  }

  Read windowing(const Json& op) {
    Read input = child(op);
    std::vector<std::pair<Exprs, std::vector<Call>>> windows;
    Fields results;
    for (const Json& each : op.at("expressions")) {
      const Exprs partition = read_exprs(member(each, "partitions"), input.columns);
      auto found = std::ranges::find(windows, partition, [](const auto& entry) { return entry.first; });
      if (found == windows.end()) found = windows.insert(found, {partition, {}});
      Call& added = found->second.emplace_back(read_call(each, input.columns));
      if (added.order.empty() &&
          (added.function == "row_number" || added.function == "lag" || added.function == "lead" ||
           added.function == "ntile" || added.frame.unit == Frame::Unit::kRows)) {
        added.order = input.order;
      }
      results.push_back(added.result);
    }
    for (auto& [partition, calls] : windows) input.plan = window(input.plan, partition, std::move(calls));
    return {input.plan, appended(input.columns, results)};
  }

  Read deduplication(const Json& op) {
    Read input = child(op);
    const Exprs targets = read_exprs(op.at("distinct_targets"), input.columns);
    if (without(input.columns, targets).empty() && std::ranges::all_of(targets, &Expr::is_field)) {
      return {distinct(input.plan, merged({}, targets)), input.columns};
    }
    const Order order = read_order(member(member(op, "order_by"), "orders"), input.columns);
    return {take(input.plan, targets, followed_by(order, input.order), number(0), number(1)), input.columns};
  }

  Read ordering(const Json& op) {
    const Read input = child(op);
    return {input.plan, mapped(input.columns, member(op, "projections")),
            read_order(op.at("orders"), input.columns)};
  }

  Read limit(const Json& op) {
    Read input = child(op);
    input.plan = take(input.plan, {}, input.order, read_limit(op.at("offset_val")).value_or(number(0)),
                      read_limit(op.at("limit_val")));
    return input;
  }

  Read combination(const Json& op) {
    Fields fields;
    std::vector<Plan> branches;
    for (const Json& each : op.at("children")) {
      const Read branch = read(each);
      if (branches.empty()) fields = fields_like(branch.columns);
      branches.push_back(renamed(branch.plan, branch.columns, fields).plan);
    }
    if (op.at("type") == "LOGICAL_UNION") return {union_all(fields, branches), fields};
    const bool all = op.at("setop_all");
    const SetOperation except = all ? SetOperation::kExceptAll : SetOperation::kExcept;
    const SetOperation intersect = all ? SetOperation::kIntersectAll : SetOperation::kIntersect;
    return {set_operation(op.at("type") == "LOGICAL_EXCEPT" ? except : intersect, fields, branches.at(0),
                          branches.at(1)),
            fields};
  }

  Read cte(const Json& op) {
    ctes_.insert_or_assign(op.at("table_index").get<std::uint64_t>(), child(op, 0));
    return child(op, 1);
  }

  Read cte_reference(const Json& op) {
    const Read& defined = ctes_.at(op.at("cte_index"));
    const Fields fields = fields_like(defined.plan->fields);
    const Substitution names = substitution(defined.plan->fields, fields);
    Read reference{project(defined.plan, assign(fields, defined.plan->fields)),
                   substitute(defined.columns, names), defined.order};
    for (Ordering& each : reference.order) each.value = substitute(each.value, names);
    return reference;
  }

  const DeclaredKeys* keys_;
  std::vector<Join> domains_;  // The correlated joins whose right side is being read, innermost last.
  std::map<std::uint64_t, Read> ctes_;
};

}  // namespace

Plan read_plan(const Json& root, const std::vector<Column>& columns, const DeclaredKeys& keys) {
  try {
    const Read result = Reader(keys).read(root);
    Assignments outputs;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      outputs.emplace_back(field(columns[i].name, columns[i].type),
                           cast(result.columns.at(i), columns[i].type));
    }
    return project(result.plan, outputs);
  } catch (const Json::exception&) {
    throw UnknownForm("a form that the planner does not know");
  } catch (const std::out_of_range&) {
    throw UnknownForm("a form that the planner does not know");
  }
}

}  // namespace headrace::duckdb
