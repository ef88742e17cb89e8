#include "cli/output/report.h"

#include <algorithm>
#include <format>

#include "cli/output/text.h"
#include "cli/output/writer.h"

namespace headrace::cli {
namespace {

std::optional<std::string> printed(const Value& value, Format format) {
  const bool json = format == Format::kJson;
  if (const auto* text = std::get_if<std::string>(&value); text != nullptr && !text->empty()) {
    return json ? json_string(*text) : *text;
  }
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return std::format("{:.3f}", *real);
  if (const auto* texts = std::get_if<std::vector<std::string>>(&value)) return json_strings(*texts);
  return format == Format::kTable ? std::optional<std::string>("") : std::nullopt;
}

}  // namespace

void print(const Report& report, Format format, Output& output) {
  if (format == Format::kTable && report.rows.empty()) return;
  std::vector<std::size_t> shown;
  std::vector<Column> columns;
  for (std::size_t i = 0; i < report.columns.size(); ++i) {
    const auto any_value = [&](const auto& test) {
      return std::ranges::any_of(report.rows, [&](const auto& row) { return test(row.at(i)); });
    };
    if (format == Format::kTable &&
        (std::ranges::contains(report.for_programs, report.columns[i]) ||
         !any_value([&](const Value& value) { return printed(value, format) != ""; }))) {
      continue;
    }
    const bool numeric = any_value([](const Value& value) {
      return std::holds_alternative<std::int64_t>(value) || std::holds_alternative<double>(value);
    });
    shown.push_back(i);
    columns.push_back({.name = report.columns[i], .type = numeric ? Type::real8() : Type::text()});
  }

  const auto writer = make_writer(format, output);
  writer->columns(columns);
  for (const std::vector<Value>& row : report.rows) {
    std::vector<std::optional<std::string>> texts;
    texts.reserve(shown.size());
    for (const std::size_t i : shown) texts.push_back(printed(row.at(i), format));
    writer->row(std::vector<std::optional<std::string_view>>(texts.begin(), texts.end()));
  }
  writer->finish();
}

}  // namespace headrace::cli
