#include "engine/duckdb/bound_expr.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace headrace::duckdb {
namespace {

using plan::Expr;
using plan::Exprs;
using Kind = Expr::Kind;

bool is_one_of(const std::string& name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

// Binding may fold constant arguments into a function's private data; printed without them, the call
// would mean something else.
void require_all_arguments(const Json& call, const Exprs& args) {
  if (member(call, "original_arguments").size() > args.size()) {
    throw UnknownForm("this form of " + call.at("name").get<std::string>() + "()");
  }
}

// A lambda's body refers by place to its parameters, last first, and then to the values it captures.
Exprs lambda_arguments(const Json& call, const Exprs& children) {
  const Json& data = call.at("function_data");
  const bool reduces = call.at("name").get<std::string>().ends_with("reduce");
  const auto first_capture = children.begin() + (data.value("has_initial", false) ? 2 : 1);
  const Type element = children[0].type().is_list() ? children[0].type().element() : children[0].type();
  Exprs parameters;
  if (reduces) parameters.push_back(plan::field("total", read_type(call.at("return_type"))));
  parameters.push_back(plan::field("element", element));
  if (data.value("has_index", false)) parameters.push_back(plan::field("index", Type::bigint()));
  Exprs scope(parameters.rbegin(), parameters.rend());
  scope.insert(scope.end(), first_capture, children.end());
  parameters.push_back(read_expr(data.at("lambda_expr"), scope));
  Exprs args{children[0], Expr(Kind::kLambda, parameters.back().type(), "", parameters)};
  args.insert(args.end(), children.begin() + 1, first_capture);
  return args;
}

Expr read_function(const Json& call, const Exprs& columns) {
  const std::string name = call.at("name");
  const Json& children = member(call, "children");
  Exprs args = read_exprs(children, columns);
  if (!member(member(call, "function_data"), "lambda_expr").is_null()) args = lambda_arguments(call, args);
  require_all_arguments(call, args);
  if (is_one_of(name, {"struct_pack", "union_value", "struct_insert", "struct_update"})) {
    for (std::size_t i = name == "struct_pack" || name == "union_value" ? 0 : 1; i < args.size(); ++i) {
      args[i] = Expr(Kind::kNamed, args[i].type(), children[i].at("alias"), {args[i]});
    }
  }
  // `as_of(d, t)` packs a whole row only to take three columns out again.
  if (name == "struct_extract" && args[0].kind() == Kind::kCall && args[0].text() == "struct_pack" &&
      args[1].kind() == Kind::kLiteral) {
    const auto found = std::ranges::find(args[0].args(), args[1].text(), &Expr::text);
    if (found != args[0].args().end()) return found->args()[0];
  }
  return plan::call(name, read_type(call.at("return_type")), std::move(args));
}

Expr read_operator(const Json& expr, const Exprs& columns) {
  const std::string form = expr.at("type");
  const Exprs args = read_exprs(expr.at("children"), columns);
  if (form == "CONJUNCTION_AND") return plan::all_of(args);
  if (form == "CONJUNCTION_OR") return plan::any_of(args);
  if (form == "OPERATOR_NOT") return plan::negation(args[0]);
  if (form == "OPERATOR_IS_NULL") return plan::is_null(args[0]);
  if (form == "OPERATOR_IS_NOT_NULL") return plan::has_value(args[0]);
  if (form == "COMPARE_IN") return {Kind::kIn, Type::boolean(), "", args};
  if (form == "COMPARE_NOT_IN") return plan::negation({Kind::kIn, Type::boolean(), "", args});
  if (form == "OPERATOR_COALESCE") return {Kind::kCoalesce, read_type(expr.at("return_type")), "", args};
  if (form == "OPERATOR_TRY") return {Kind::kTry, args[0].type(), "", args};
  throw UnknownForm("the expression " + form);
}

Expr read_case(const Json& expr, const Exprs& columns) {
  Exprs args;
  for (const Json& check : expr.at("case_checks")) {
    args.push_back(read_expr(check.at("when_expr"), columns));
    args.push_back(read_expr(check.at("then_expr"), columns));
  }
  args.push_back(read_expr(expr.at("else_expr"), columns));
  return {Kind::kCase, read_type(expr.at("return_type")), "", std::move(args)};
}

// Brings back the constant arguments that binding moved into an aggregate's private data.
void restore_constants(const Json& call, Exprs& args) {
  const Json& data = member(call, "function_data");
  const Json& original = member(call, "original_arguments");
  if (data.contains("separator")) args.push_back(plan::literal(data.at("separator"), Type::text()));
  if (!data.contains("quantiles") || original.size() < 2) return;
  Exprs fractions;
  for (const Json& each : data.at("quantiles")) {
    const Expr fraction =
        each.is_object()
            ? read_value(each)
            : plan::literal(each.dump(), data.contains("sample_size") ? Type::real8() : Type{"FLOAT"});
    fractions.push_back(data.value("desc", false) ? -fraction : fraction);
  }
  const bool many = original[1].at("id") == "LIST";
  args.push_back(many ? plan::call("list_value", fractions[0].type().list(), fractions) : fractions[0]);
  if (original.size() > 2) args.push_back(plan::literal(data.at("sample_size").dump(), {"INTEGER"}));
}

plan::Frame::Bound read_bound(const std::string& bound, const Json& offset, const Exprs& columns) {
  using Side = plan::Frame::Bound::Side;
  if (bound.starts_with("CURRENT")) return {};
  plan::Frame::Bound result{.side = bound.contains("PRECEDING") ? Side::kPreceding : Side::kFollowing};
  if (bound.starts_with("UNBOUNDED")) return result;
  Expr value = read_expr(offset, columns);
  // A RANGE bound arrives as the ordering value plus or minus the offset.
  if (bound.ends_with("RANGE")) {
    while (value.kind() == Kind::kCast) value = Expr(value.args()[0]);
    if (value.kind() != Kind::kCall || value.args().size() != 2) throw UnknownForm("this RANGE frame");
    value = Expr(value.args()[1]);
  }
  result.offset = value;
  return result;
}

plan::Frame read_frame(const Json& call, const Exprs& columns) {
  using plan::Frame;
  static const std::map<std::string, Frame::Exclude> exclusions{{"NO_OTHER", Frame::Exclude::kNothing},
                                                                {"CURRENT_ROW", Frame::Exclude::kCurrentRow},
                                                                {"GROUP", Frame::Exclude::kGroup},
                                                                {"TIES", Frame::Exclude::kTies}};
  const std::string start = call.at("start");
  const std::string end = call.at("end");
  const auto counts = [&](const char* unit) { return start.ends_with(unit) || end.ends_with(unit); };
  const Frame::Unit unit = counts("GROUPS") ? Frame::Unit::kGroups : Frame::Unit::kRange;
  return {counts("ROWS") ? Frame::Unit::kRows : unit, read_bound(start, member(call, "start_expr"), columns),
          read_bound(end, member(call, "end_expr"), columns), exclusions.at(call.at("exclude_clause"))};
}

}  // namespace

Expr read_comparison(const Json& comparison, const Expr& left, const Expr& right) {
  static const std::map<std::string, std::string> operators{{"COMPARE_EQUAL", plan::kEqual},
                                                            {"COMPARE_NOTEQUAL", "<>"},
                                                            {"COMPARE_LESSTHAN", "<"},
                                                            {"COMPARE_GREATERTHAN", ">"},
                                                            {"COMPARE_LESSTHANOREQUALTO", "<="},
                                                            {"COMPARE_GREATERTHANOREQUALTO", ">="},
                                                            {"COMPARE_DISTINCT_FROM", "IS DISTINCT FROM"},
                                                            {"COMPARE_NOT_DISTINCT_FROM", plan::kSame}};
  return plan::compare(left, operators.at(comparison), right);
}

Expr read_expr(const Json& expr, const Exprs& columns) {
  const std::string form = expr.at("expression_class");
  const auto child = [&](const char* name) { return read_expr(expr.at(name), columns); };
  if (form == "BOUND_REF") return columns.at(expr.value("index", std::size_t{0}));
  if (form == "BOUND_CONSTANT") return read_value(expr.at("value"));
  if (form == "BOUND_FUNCTION") return read_function(expr, columns);
  if (form == "BOUND_CASE") return read_case(expr, columns);
  if (form == "BOUND_COMPARISON") return read_comparison(expr.at("type"), child("left"), child("right"));
  if (form == "BOUND_CONJUNCTION" || form == "BOUND_OPERATOR") return read_operator(expr, columns);
  if (form == "BOUND_CAST") {
    const Type type = read_type(expr.at("return_type"));
    return expr.value("try_cast", false) ? Expr(Kind::kTryCast, type, "", {child("child")})
                                         : plan::cast(child("child"), type);
  }
  if (form == "BOUND_BETWEEN") {
    return plan::all_of(
        {plan::compare(child("input"), expr.value("lower_inclusive", false) ? ">=" : ">", child("lower")),
         plan::compare(child("input"), expr.value("upper_inclusive", false) ? "<=" : "<", child("upper"))});
  }
  throw UnknownForm("the expression " + form);
}

Exprs read_exprs(const Json& list, const Exprs& columns) {
  Exprs values;
  for (const Json& expr : list) values.push_back(read_expr(expr, columns));
  return values;
}

plan::Order read_order(const Json& orders, const Exprs& columns) {
  plan::Order order;
  for (const Json& each : orders) {
    order.push_back({read_expr(each.at("expression"), columns), each.at("type") == "DESCENDING",
                     each.at("null_order") == "NULLS FIRST"});
  }
  return order;
}

plan::Call read_call(const Json& call, const Exprs& columns) {
  const std::string form = call.at("type");
  std::string name = call.contains("name") ? call.at("name").get<std::string>()
                                           : absl::AsciiStrToLower(form.substr(form.find('_') + 1));
  if (name == "rank_dense") name = "dense_rank";
  plan::Call result{.result = plan::field(name, read_type(call.at("return_type"))),
                    .function = name,
                    .args = read_exprs(member(call, "children"), columns)};
  // The outer row's number may have been replaced by a value of another type.
  if (name == "first") result.result = plan::field(name, result.args.at(0).type());
  restore_constants(call, result.args);
  require_all_arguments(call, result.args);
  for (const char* filter : {"filter", "filters"}) {
    if (!member(call, filter).is_null()) result.filter = read_expr(call.at(filter), columns);
  }
  if (form == "BOUND_AGGREGATE") {
    result.distinct = call.at("aggregate_type") == "DISTINCT";
    result.argument_order = read_order(member(member(call, "order_bys"), "orders"), columns);
    return result;
  }
  for (const char* extra : {"offset_expr", "default_expr"}) {
    if (!member(call, extra).is_null()) result.args.push_back(read_expr(call.at(extra), columns));
  }
  result.distinct = call.value("distinct", false);
  result.ignore_nulls = call.value("ignore_nulls", false);
  result.argument_order = read_order(member(call, "arg_orders"), columns);
  result.order = read_order(member(call, "orders"), columns);
  result.frame = read_frame(call, columns);
  return result;
}

}  // namespace headrace::duckdb
