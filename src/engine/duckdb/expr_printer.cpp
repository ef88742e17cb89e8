#include "engine/duckdb/expr_printer.h"

#include <array>
#include <format>
#include <limits>
#include <utility>

#include "base/text.h"

namespace headrace::duckdb {
namespace {

using plan::Expr;
using plan::Exprs;
using Kind = Expr::Kind;

std::string print_joined(const Exprs& values, std::string_view separator, const Scope& scope) {
  return joined(values, separator, [&](const Expr& value) { return print_expr(value, scope); });
}

// DuckDB's avg divides in long double and rounds again to double. Where that has a 64-bit mantissa the
// two roundings can differ from one, so the first is done here in integers.
std::string print_average(const Exprs& args, const Scope& scope) {
  const Type& averaged = args[2].type();
  const std::string sum = print_expr(args[0], scope);
  const std::string unscaled =
      averaged.scale() == 0 ? print_cast(sum, Type::hugeint())
                            : std::format("CAST(replace(CAST({} AS VARCHAR), '.', '') AS HUGEINT)", sum);
  const std::string divisor = print_expr(args[1], scope);
  const std::string plain =
      std::format("CAST({} AS DOUBLE) / (CAST({} AS DOUBLE) * 1e{})", unscaled, divisor, averaged.scale());
  const bool in_16_bits =
      averaged.name == "SMALLINT" || averaged.name.ends_with("TINYINT") ||
      (averaged.is_decimal() && std::stoi(averaged.name.substr(averaged.name.find('(') + 1)) <= 4);
  if (std::numeric_limits<long double>::digits != 64 || in_16_bits || averaged.scale() > 18)
    return "(" + plain + ")";
  return std::format("{}.main._headrace_quotient({}, CAST({} AS HUGEINT) * 1{}, {})", "memory", unscaled,
                     divisor, std::string(averaged.scale(), '0'), plain);
}

// A bound that was left out arrives as an empty list, which only the bracket form can say again.
std::string print_slice(const Exprs& args, const Scope& scope) {
  const auto bound = [&](std::size_t place, const char* omitted) {
    return args[place].type().is_list() ? omitted : print_expr(args[place], scope);
  };
  return std::format("({})[{}:{}]", print_expr(args[0], scope), bound(1, ""),
                     args.size() > 3 ? bound(2, "-") + ":" + bound(3, "") : bound(2, ""));
}

std::string print_call(const Expr& value, const Scope& scope) {
  if (value.text() == "array_slice") return print_slice(value.args(), scope);
  if (value.text() == "exact_average") return print_average(value.args(), scope);
  const std::string text = std::format("{}({})", quote_name(value.text()), print_exprs(value.args(), scope));
  // Binding again over arguments that are already cast can widen a decimal result.
  return value.type().is_decimal() ? print_cast(text, value.type()) : text;
}

std::string print_case(const Exprs& args, const Scope& scope) {
  std::string text = "CASE";
  for (std::size_t i = 0; i + 1 < args.size(); i += 2) {
    text += std::format(" WHEN {} THEN {}", print_expr(args[i], scope), print_expr(args[i + 1], scope));
  }
  return std::format("{} ELSE {} END", text, print_expr(args.back(), scope));
}

std::string print_lambda(const Exprs& args, Scope scope) {
  const Exprs parameters(args.begin(), args.end() - 1);
  for (const Expr& parameter : parameters) scope[parameter.id()] = std::format("p{}", scope.size());
  return std::format("lambda {}: {}", print_exprs(parameters, scope), print_expr(args.back(), scope));
}

std::string print_order(const plan::Order& order, const Scope& scope) {
  if (order.empty()) return "";
  return " ORDER BY " + joined(order, ", ", [&](const plan::Ordering& each) {
           return std::format("{} {} NULLS {}", print_expr(each.value, scope),
                              each.descending ? "DESC" : "ASC", each.nulls_first ? "FIRST" : "LAST");
         });
}

std::string print_bound(const plan::Frame::Bound& bound, const Scope& scope) {
  using Side = plan::Frame::Bound::Side;
  if (bound.side == Side::kCurrent) return "CURRENT ROW";
  return std::format("{} {}", bound.offset ? print_expr(*bound.offset, scope) : "UNBOUNDED",
                     bound.side == Side::kPreceding ? "PRECEDING" : "FOLLOWING");
}

std::string print_function(const plan::Call& call, const Scope& scope) {
  return std::format("{}({}{}{}{}){}", quote_name(call.function), call.distinct ? "DISTINCT " : "",
                     print_exprs(call.args, scope), print_order(call.argument_order, scope),
                     call.ignore_nulls ? " IGNORE NULLS" : "",
                     call.filter ? " FILTER (WHERE " + print_expr(*call.filter, scope) + ")" : "");
}

}  // namespace

std::string print_cast(const std::string& value, const Type& type) {
  return std::format("CAST({} AS {})", value, type.name);
}

std::string print_exprs(const Exprs& values, const Scope& scope) { return print_joined(values, ", ", scope); }

std::string print_expr(const Expr& value, const Scope& scope) {
  const Exprs& args = value.args();
  const auto arg = [&](std::size_t place) { return print_expr(args[place], scope); };
  switch (value.kind()) {
    case Kind::kField: return scope.at(value.id());
    case Kind::kLiteral: return print_cast(quote_text(value.text()), value.type());
    case Kind::kNull: return print_cast("NULL", value.type());
    case Kind::kCast: return print_cast(arg(0), value.type());
    case Kind::kTryCast: return "TRY_" + print_cast(arg(0), value.type());
    case Kind::kCall: return print_call(value, scope);
    case Kind::kCompare: return std::format("({} {} {})", arg(0), value.text(), arg(1));
    case Kind::kAnd: return "(" + print_joined(args, " AND ", scope) + ")";
    case Kind::kOr: return "(" + print_joined(args, " OR ", scope) + ")";
    case Kind::kNot: return "(NOT " + arg(0) + ")";
    case Kind::kIsNull: return "(" + arg(0) + " IS NULL)";
    case Kind::kCase: return print_case(args, scope);
    case Kind::kIn:
      return std::format("({} IN ({}))", arg(0), print_exprs({args.begin() + 1, args.end()}, scope));
    case Kind::kCoalesce: return "COALESCE(" + print_exprs(args, scope) + ")";
    case Kind::kTry: return "TRY(" + arg(0) + ")";
    case Kind::kLambda: return print_lambda(args, scope);
    case Kind::kNamed: return quote_name(value.text()) + " := " + arg(0);
  }
  std::unreachable();
}

std::string print_aggregate(const plan::Call& call, const Scope& scope) {
  return print_cast(print_function(call, scope), call.result.type());
}

std::string print_window(const plan::Call& call, const plan::Fields& partition, const Scope& scope) {
  constexpr std::array kUnits{"ROWS", "RANGE", "GROUPS"};
  constexpr std::array kExclusions{"", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES"};
  const plan::Frame& frame = call.frame;
  return print_cast(std::format("{} OVER ({}{}{} {} BETWEEN {} AND {}{})", print_function(call, scope),
                                partition.empty() ? "" : "PARTITION BY ", print_exprs(partition, scope),
                                print_order(call.order, scope), kUnits.at(std::to_underlying(frame.unit)),
                                print_bound(frame.start, scope), print_bound(frame.end, scope),
                                kExclusions.at(std::to_underlying(frame.exclude))),
                    call.result.type());
}

}  // namespace headrace::duckdb
