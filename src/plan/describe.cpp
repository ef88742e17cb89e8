#include "plan/describe.h"

#include <algorithm>
#include <format>
#include <set>

#include "base/text.h"

namespace headrace::plan {
namespace {

std::string text_of(const Expr& value);

std::string list_of(const Exprs& values, std::string_view separator = ", ") {
  return joined(values, separator, text_of);
}

std::string text_of(const Expr& value) {
  using Kind = Expr::Kind;
  const Exprs& args = value.args();
  switch (value.kind()) {
    case Kind::kField: return value.text();
    case Kind::kLiteral: return value.type() == Type::text() ? quote_text(value.text()) : value.text();
    case Kind::kNull: return "NULL";
    case Kind::kCompare: return list_of(args, " " + value.text() + " ");
    case Kind::kAnd: return list_of(args, " AND ");
    case Kind::kOr: return "(" + list_of(args, " OR ") + ")";
    case Kind::kNot: return "NOT " + text_of(args[0]);
    case Kind::kIsNull: return text_of(args[0]) + " IS NULL";
    case Kind::kCase: return "CASE(" + list_of(args) + ")";
    case Kind::kIn:
      return std::format("{} IN ({})", text_of(args[0]), list_of({args.begin() + 1, args.end()}));
    case Kind::kCoalesce: return "coalesce(" + list_of(args) + ")";
    case Kind::kCall:
      if (args.size() == 2 && std::isalpha(static_cast<unsigned char>(value.text()[0])) == 0) {
        return "(" + list_of(args, " " + value.text() + " ") + ")";
      }
      return value.text() + "(" + list_of(args) + ")";
    default: return text_of(args.back());
  }
}

std::string calls_of(const std::vector<Call>& calls) {
  return joined(calls, ", ", [](const Call& call) {
    return std::format("{}({}{})", call.function, call.distinct ? "DISTINCT " : "", list_of(call.args));
  });
}

std::string per(const Fields& keys) { return keys.empty() ? "over all rows" : "per " + list_of(keys); }

// Empty for an operator that only passes fields on.
std::string operator_text(const Node& node, bool totals) {
  if (const auto* op = node.as<RelationScan>())
    return std::format("read {} ({})", op->relation.text(), list_of(node.fields));
  if (const auto* op = node.as<Project>()) {
    Exprs computed = op->values;
    std::erase_if(computed, [](const Expr& value) { return value.is_field(); });
    return computed.empty() ? "" : "compute " + list_of(computed);
  }
  if (const auto* op = node.as<Filter>()) return "keep where " + text_of(op->condition);
  if (const auto* op = node.as<Unnest>()) return "unnest " + list_of(op->lists);
  if (const auto* op = node.as<Join>()) {
    if (op->conditions.empty()) return "cross join";
    return std::format("{} join on {}", op->kind == JoinKind::kLeft ? "left" : "inner",
                       list_of(op->conditions, " AND "));
  }
  if (const auto* op = node.as<Aggregate>()) {
    return std::format("{} {}", totals ? "running totals" : "aggregate " + calls_of(op->calls),
                       per(op->keys));
  }
  if (const auto* op = node.as<Window>()) {
    return std::format("window {} {}{}", calls_of(op->calls), per(op->partition),
                       op->keep.empty() ? "" : ", keep where " + list_of(op->keep, " AND "));
  }
  return node.as<Union>() != nullptr ? "union all" : "constant rows";
}

class Describer {
 public:
  explicit Describer(const std::vector<Stage>& stages) : stages_(&stages) {}

  void add(const Plan& plan, int depth, Stage::Rule rule) {
    const auto* scan = plan->as<RelationScan>();
    if (scan != nullptr && is_stage(scan->relation) && shown_.insert(scan->relation).second) {
      const Stage& stage = *std::ranges::find(*stages_, scan->relation, &Stage::name);
      add(stage.plan, depth, stage.rule);
      return;
    }
    const std::string text = operator_text(*plan, rule == Stage::Rule::kTotals);
    if (!text.empty()) {
      lines.push_back(
          {depth++, text, plan->inputs.empty() ? "" : (rule == Stage::Rule::kRerun ? "rerun" : "delta")});
    }
    for (const Plan& input : plan->inputs) add(input, depth, Stage::Rule::kFollow);
  }

  std::vector<OperatorLine> lines;

 private:
  const std::vector<Stage>* stages_;
  std::set<RelationName> shown_;
};

}  // namespace

std::vector<OperatorLine> describe(const std::vector<Stage>& stages) {
  Describer describer(stages);
  describer.add(stages.back().plan, 0, Stage::Rule::kFollow);
  return std::move(describer.lines);
}

}  // namespace headrace::plan
