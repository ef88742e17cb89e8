#include <algorithm>
#include <array>
#include <string_view>

#include "plan/keys.h"
#include "plan/rewrite/rewrite.h"

namespace headrace::plan {
namespace {

using Names = std::initializer_list<std::string_view>;

bool is_one_of(const Call& call, Names names) { return std::ranges::contains(names, call.function); }

bool ignores_order(const Call& call) {
  if (is_one_of(call, {"sum", "avg", "mean"})) return !call.args[0].type().is_float();
  return call.any_order ||
         is_one_of(call, {"count",         "count_star", "count_if",        "countif",
                          "min",           "max",        "bool_and",        "bool_or",
                          "bit_and",       "bit_or",     "bit_xor",         "bitstring_agg",
                          "median",        "mad",        "quantile",        "quantile_cont",
                          "quantile_disc", "histogram",  "histogram_exact", "approx_count_distinct",
                          "regr_count"});
}

// Appends the values that the order lacks, and says whether there were any.
bool break_ties(Order& order, const Exprs& values) {
  const std::size_t before = order.size();
  for (const Expr& value : values) {
    if (fields_in({value}).empty()) continue;
    for (const Expr& tie : merged(sortable({value}), {exactly(value)})) {
      if (!std::ranges::contains(order, tie, &Ordering::value)) order.push_back({.value = tie});
    }
  }
  return order.size() != before;
}

bool order_arguments(Call& call, const Fields& group, const std::vector<Fields>& unique) {
  if (ignores_order(call) || identifies(merged(group, values_of(call.argument_order)), unique)) return false;
  if (!call.distinct) return break_ties(call.argument_order, call.args);
  // A distinct aggregate may be ordered by its arguments alone.
  if (!call.argument_order.empty()) return false;
  call.argument_order = ascending({call.args[0]});
  return true;
}

bool order_window(Call& call, const Window& op, const Plan& input, const std::vector<Fields>& unique) {
  if (is_one_of(call, {"rank", "dense_rank", "percent_rank", "cume_dist", "fill"})) return false;
  const bool counts_rows = is_one_of(call, {"row_number", "ntile", "lead", "lag"});
  const bool total = identifies(merged(op.partition, values_of(call.order)), unique);
  bool changed = false;
  if ((counts_rows || call.frame.unit == Frame::Unit::kRows) && !total) {
    // The order of a RANGE frame may have only one term, and these functions ignore their frame.
    if (counts_rows) call.frame = {};
    changed = break_ties(call.order, without(input->fields, op.partition));
  }
  if (counts_rows || ignores_order(call)) return changed;
  const bool follows_rows = is_one_of(call, {"first_value", "last_value", "nth_value", "first", "last",
                                             "any_value", "list", "array_agg", "string_agg"});
  const bool rows_are_ordered = total || call.frame.unit == Frame::Unit::kRows;
  if (follows_rows && rows_are_ordered && call.argument_order.empty() && !call.distinct) return changed;
  if (call.argument_order.empty() && !call.distinct) call.argument_order = call.order;
  // The engine combines partial sums in an order that depends on the other partitions.
  return order_arguments(call, op.partition, unique) || changed || !follows_rows;
}

}  // namespace

Plan make_deterministic(const Plan& plan) {
  return transform(plan, [](const Plan& node) {
    Operator op = node->op;
    bool changed = false;
    if (auto* aggregate = std::get_if<Aggregate>(&op)) {
      const std::vector<Fields> unique = unique_keys(node->inputs[0]);
      for (Call& call : aggregate->calls) changed |= order_arguments(call, aggregate->keys, unique);
    } else if (auto* window = std::get_if<Window>(&op)) {
      const std::vector<Fields> unique = unique_keys(node->inputs[0]);
      for (Call& call : window->calls) changed |= order_window(call, *window, node->inputs[0], unique);
    }
    return changed ? make(std::move(op), node->fields, node->inputs) : node;
  });
}

}  // namespace headrace::plan
