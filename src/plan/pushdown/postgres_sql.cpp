#include "plan/pushdown/postgres_sql.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <ranges>

#include "base/text.h"

namespace headrace::plan {
namespace {

using Kind = Expr::Kind;
using Scope = std::map<FieldId, std::string>;
using Text = std::optional<std::string>;

// The type as a cast names it. Nothing for those that are only passed through.
Text postgres_type(const Type& type) {
  constexpr auto kSameName = std::to_array<std::string_view>(
      {"BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE", "UUID"});
  if (std::ranges::contains(kSameName, type.name)) return type.name;
  if (type.is_decimal() || type == Type::hugeint()) return "numeric";
  return type == Type::text() ? Text("text") : std::nullopt;
}

bool is_exact(const Type& type) { return type.is_integer() || type.is_decimal(); }

// Text compares by its bytes on both sides, but the order of those follows the database's encoding.
bool is_ordered(const Type& type) { return postgres_type(type) && type != Type::text(); }

bool is_widening(const Type& from, const Type& to) {
  return from == to || (is_exact(from) && is_exact(to) && from.scale() <= to.scale()) ||
         (from.name == "DATE" && to.name.starts_with("TIMESTAMP"));
}

bool is_portable_call(const Expr& value) {
  const std::string& name = value.text();
  const auto all_are = [&](auto holds) { return std::ranges::all_of(value.args(), holds, &Expr::type); };
  if (name == "+" || name == "-" || name == "*") return is_exact(value.type()) && all_are(is_exact);
  return (name == "||" || name == "~~" || name == "!~~") &&
         all_are([](const Type& type) { return type == Type::text(); });
}

std::string typed(const std::string& value, const Type& type) {
  return std::format("({})::{}", value, *postgres_type(type));
}

// Requires: is_portable(value).
std::string print(const Expr& value, const Scope& scope) {
  const Exprs& args = value.args();
  const auto arg = [&](std::size_t place) { return print(args[place], scope); };
  const auto list = [&](std::string_view separator, std::ptrdiff_t skip = 0) {
    return joined(args | std::views::drop(skip), separator,
                  [&](const Expr& each) { return print(each, scope); });
  };
  switch (value.kind()) {
    case Kind::kField: return scope.at(value.id());
    case Kind::kLiteral: return typed(quote_text(value.text()), value.type());
    case Kind::kNull: return typed("NULL", value.type());
    case Kind::kCast: return typed(arg(0), value.type());
    case Kind::kCompare: return std::format("({} {} {})", arg(0), value.text(), arg(1));
    case Kind::kAnd: return "(" + list(" AND ") + ")";
    case Kind::kOr: return "(" + list(" OR ") + ")";
    case Kind::kNot: return "(NOT " + arg(0) + ")";
    case Kind::kIsNull: return "(" + arg(0) + " IS NULL)";
    case Kind::kIn: return std::format("({} IN ({}))", arg(0), list(", ", 1));
    case Kind::kCoalesce: return "coalesce(" + list(", ") + ")";
    case Kind::kCase: {
      std::string text = "CASE";
      for (std::size_t i = 0; i + 1 < args.size(); i += 2)
        text += std::format(" WHEN {} THEN {}", arg(i), arg(i + 1));
      return std::format("{} ELSE {} END", text, arg(args.size() - 1));
    }
    default: break;
  }
  if (args.size() == 1) return std::format("({} {})", value.text(), arg(0));
  // Only PostgreSQL's LIKE has an escape character by default.
  if (value.text().ends_with("~~"))
    return std::format("({} {} {} ESCAPE '')", arg(0), value.text() == "~~" ? "LIKE" : "NOT LIKE", arg(1));
  return std::format("({} {} {})", typed(arg(0), value.type()), value.text(), arg(1));
}

Text print(const Call& call, const Scope& scope) {
  if (!call.argument_order.empty() || !std::ranges::all_of(reads_of(call), is_portable)) return std::nullopt;
  const std::string filter = call.filter ? std::format(" FILTER (WHERE {})", print(*call.filter, scope)) : "";
  if (call.function == "count_star") return "count(*)" + filter;
  if (call.args.size() != 1) return std::nullopt;
  const Type& type = call.args[0].type();
  const bool is_extreme = (call.function == "min" || call.function == "max") && is_ordered(type) &&
                          type != Type::boolean() && type.name != "UUID";
  if (!is_extreme && !(call.function == "sum" && is_exact(type)) &&
      !(call.function == "count" && (!call.distinct || postgres_type(type))))
    return std::nullopt;
  return typed(std::format("{}({}{}){}", call.function, call.distinct ? "DISTINCT " : "",
                           print(call.args[0], scope), filter),
               call.result.type());
}

class Printer {
 public:
  Printer(const RemoteNames& relation, const RemoteColumns& column)
      : relation_(&relation), column_(&column) {}

  Text select(const Plan& plan) {
    return std::visit([&](const auto& op) { return select(*plan, op); }, plan->op);
  }

 private:
  static std::string head(const Exprs& values, const Scope& scope) {
    std::size_t place = 0;
    const auto named = [&](const Expr& each) {
      return std::format("{} AS c{}", print(each, scope), place++);
    };
    return "SELECT " + (values.empty() ? "true AS c0" : joined(values, ", ", named));
  }

  Text open(const Plan& input, Scope& scope) {
    const std::string alias = std::format("s{}", ++aliases_);
    for (std::size_t i = 0; i < input->fields.size(); ++i)
      scope[input->fields[i].id()] = std::format("{}.c{}", alias, i);
    return select(input).transform(
        [&](const std::string& inner) { return std::format("({}) {}", inner, alias); });
  }

  Text select(const Node& node, const RelationScan& op) {
    const Text from = (*relation_)(op.relation);
    if (!from) return std::nullopt;
    Scope scope;
    for (std::size_t i = 0; i < op.columns.size(); ++i)
      scope[node.fields[i].id()] = quote_name((*column_)(op.relation, op.columns[i]));
    return head(node.fields, scope) + " FROM " + *from;
  }

  Text select(const Node& node, const Project& op) {
    Scope scope;
    const Text from = open(node.inputs[0], scope);
    return from && std::ranges::all_of(op.values, is_portable)
               ? Text(head(op.values, scope) + " FROM " + *from)
               : std::nullopt;
  }

  Text select(const Node& node, const Filter& op) {
    Scope scope;
    const Text from = open(node.inputs[0], scope);
    if (!from || !is_portable(op.condition)) return std::nullopt;
    return std::format("{} FROM {} WHERE {}", head(node.fields, scope), *from, print(op.condition, scope));
  }

  Text select(const Node& node, const Union& /*op*/) {
    std::vector<std::string> branches;
    for (const Plan& input : node.inputs) {
      Scope scope;
      const Text from = open(input, scope);
      if (!from) return std::nullopt;
      branches.push_back(head(node.fields, scope) + " FROM " + *from);
    }
    return joined(branches, " UNION ALL ");
  }

  // Without an equality, PostgreSQL would compare every pair of rows.
  Text select(const Node& node, const Join& op) {
    Scope scope;
    const Text left = open(node.inputs[0], scope);
    const Text right = open(node.inputs[1], scope);
    const bool has_key = std::ranges::any_of(op.conditions, [](const Expr& each) {
      return each.kind() == Kind::kCompare && each.text() == kEqual;
    });
    if (!left || !right || !has_key || !std::ranges::all_of(op.conditions, is_portable) ||
        op.kind > JoinKind::kLeft)
      return std::nullopt;
    return std::format("{} FROM {} {} JOIN {} ON {}", head(node.fields, scope), *left,
                       op.kind == JoinKind::kLeft ? "LEFT" : "INNER", *right,
                       print(all_of(op.conditions), scope));
  }

  Text select(const Node& node, const Aggregate& op) {
    Scope scope;
    const Text from = open(node.inputs[0], scope);
    if (!from ||
        !std::ranges::all_of(op.keys, [](const Expr& key) { return postgres_type(key.type()).has_value(); }))
      return std::nullopt;
    Scope results = scope;
    for (const Call& call : op.calls) {
      const Text result = print(call, scope);
      if (!result) return std::nullopt;
      results[call.result.id()] = *result;
    }
    const std::string keys = joined(op.keys, ", ", [&](const Expr& key) { return print(key, scope); });
    return std::format("{} FROM {} GROUP BY ({})", head(node.fields, results), *from, keys);
  }

  static Text select(const Node& /*node*/,
                     const std::variant<TableScan, Domain, Values, Unnest, Window>& /*op*/) {
    return std::nullopt;
  }

  const RemoteNames* relation_;
  const RemoteColumns* column_;
  int aliases_ = 0;
};

}  // namespace

bool is_portable(const Expr& value) {
  if (value.is_field()) return true;
  const Exprs& args = value.args();
  if (!postgres_type(value.type()) || !std::ranges::all_of(args, is_portable)) return false;
  switch (value.kind()) {
    // Years before the common era are spelled differently, and PostgreSQL's text holds no zero byte.
    case Kind::kLiteral: return !value.text().contains('\0') && !value.text().contains("(BC)");
    case Kind::kCast:
      return args[0].kind() == Kind::kNull ||
             (postgres_type(args[0].type()) && is_widening(args[0].type(), value.type()));
    case Kind::kCall: return is_portable_call(value);
    case Kind::kIn: return postgres_type(args[0].type()).has_value();
    case Kind::kCompare:
      return value.text().contains('<') == value.text().contains('>')
                 ? postgres_type(args[0].type()).has_value()
                 : is_ordered(args[0].type());
    case Kind::kNull:
    case Kind::kAnd:
    case Kind::kOr:
    case Kind::kNot:
    case Kind::kIsNull:
    case Kind::kCase:
    case Kind::kCoalesce: return true;
    default: return false;
  }
}

std::optional<std::string> postgres_select(const Plan& plan, const RemoteNames& relation,
                                           const RemoteColumns& column) {
  return Printer(relation, column).select(plan);
}

}  // namespace headrace::plan
