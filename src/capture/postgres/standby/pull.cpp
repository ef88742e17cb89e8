#include "capture/postgres/standby/pull.h"

#include <algorithm>
#include <format>
#include <ranges>

#include "base/text.h"

namespace headrace::postgres {
namespace {

// The column with the values and the equality that it would have if it were staged.
std::string as_staged(ColumnPlan column) {
  if (column.is_list) {
    const Codec codec = column.codec;
    const bool is_text = codec == Codec::kText || codec == Codec::kEnum;
    const char* cast =
        codec == Codec::kNumericAsDouble ? "::float8[]" : (codec == Codec::kJsonb ? "::json[]" : "");
    return is_text ? std::format("{}::text::text[]", quote_name(column.name))
                   : quote_name(column.name) + cast;
  }
  if (column.codec == Codec::kJsonb || column.codec == Codec::kJson)
    return quote_name(column.name) + "::text::json";
  if (column.codec == Codec::kNumericAsDouble) return quote_name(column.name) + "::float8";
  if (column.type != Type::text() && column.codec != Codec::kPrinted) return quote_name(column.name);
  constexpr Oid kVarcharOid = 1043;
  if (column.base_type != kTextOid && column.base_type != kVarcharOid) column.codec = Codec::kPrinted;
  return std::format(R"(({})::text COLLATE "C")", copied_value(column));
}

}  // namespace

void evaluate_pull(TableReader& reader, const Table& pull, const RowSink& sink, const std::stop_token& stop) {
  std::vector<std::string> inputs;

  for (const Table& input : pull.inputs) {
    const auto [table, plan] = reader.find_as(input);
    const auto shown = plan.columns | std::views::take(visible(input.columns).size());
    const auto named = [](const ColumnPlan& column) {
      return as_staged(column) + " AS " + quote_name(column.name);
    };
    inputs.push_back(std::format("t{} AS NOT MATERIALIZED (SELECT {} FROM {})", inputs.size(),
                                 joined(shown, ", ", named), from_clause(*table)));
  }
  TablePlan result{.name = pull.name, .settings_name = "*"};
  for (const Column& column : pull.columns) result.columns.push_back(plan_result(column));
  reader.copy_result(pull.inputs.front().name, std::format("WITH {} {}", joined(inputs, ", "), pull.query),
                     result, sink, stop);
}

}  // namespace headrace::postgres
