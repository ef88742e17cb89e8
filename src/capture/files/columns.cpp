#include "capture/files/columns.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <format>

#include "base/text.h"
#include "capture/files/checks.h"
#include "capture/polled/widening.h"

namespace headrace::files {
namespace {

bool only_deletes(const Sheet& sheet) {
  return sheet.operation() && sheet.ask({"count(*)"}, "NOT " + is_delete(sheet))[0] == "0";
}

bool clash(const Type& staged, const Type& found) {
  return !holds(staged, found) && widened(staged, found) == Type::text();
}

[[noreturn]] void refuse_lack(const Sheet& sheet, const std::string& column) {
  refuse(sheet.drop(), std::format("it lacks the column {}", quote_name(column)),
         "add it, or correct its name in the header");
}

}  // namespace

bool has_name(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::any_of(names,
                             [&](const std::string& each) { return absl::EqualsIgnoreCase(each, name); });
}

std::vector<std::string> missing_columns(const Sheet& sheet, const Ledger& ledger) {
  if (sheet.drop().format == Drop::Format::kJson) return {};
  std::vector<std::string> missing = ledger.columns;
  std::erase_if(missing, [&](const std::string& name) { return sheet.find(name) != nullptr; });
  if (!missing.empty() && only_deletes(sheet)) missing.clear();
  return missing;
}

std::optional<std::string> column_change(const SourceSettings& source, const Table& table,
                                         const Ledger& ledger, const Sheet& sheet) {
  std::optional<std::string> change;
  const auto note = [&](const std::string& column, std::string_view fault) {
    if (!change) change = std::format("column {} {} in {}", quote_name(column), fault, sheet.drop().name);
  };
  for (const std::size_t place : table.key) {
    if (sheet.find(table.columns[place].name) == nullptr) refuse_lack(sheet, table.columns[place].name);
  }
  if (const std::vector<std::string> missing = missing_columns(sheet, ledger); !missing.empty()) {
    if (!sheet.is_snapshot()) refuse_lack(sheet, missing.front());
    if (2 * missing.size() > ledger.columns.size())
      hold(sheet.drop(), "it would delete most of the columns of " + table.name.text());
    note(missing.front(), "is gone");
  }
  const SourceName name = source_name(source, table.name);
  for (const SheetColumn& column : sheet.columns()) {
    const auto place = find_column(table.columns, column.name);
    if (!place) note(column.name, "is new");
    if (!place || !column.type) continue;
    const Type& staged = table.columns[*place].type;
    const bool fits =
        has_name(ledger.untyped, column.name) ? staged == *column.type : holds(staged, *column.type);
    if (fits) continue;
    if (declared_type(source, name, column.name) || clash(staged, *column.type)) {
      refuse(sheet.drop(),
             std::format("column {} is staged as {}, but its values need {}", quote_name(column.name),
                         staged.name, column.type->name),
             std::format(R"(correct the file, or give "{}.{}" another type in the source's `types`)",
                         name.table, column.name));
    }
    note(column.name, "needs another type");
  }
  return change;
}

void note_columns(const Sheet& sheet, Ledger& ledger) {
  std::erase_if(ledger.untyped, [&](const std::string& name) {
    const SheetColumn* column = sheet.find(name);
    return column != nullptr && column->type;
  });
  if (only_deletes(sheet)) return;
  ledger.columns.clear();
  for (const SheetColumn& column : sheet.columns()) ledger.columns.push_back(column.name);
}

bool Outline::clashes_with(const Sheet& sheet) const {
  return std::ranges::any_of(typed, [&](const Column& each) {
    const SheetColumn* column = sheet.find(each.name);
    return column != nullptr && column->type && clash(each.type, *column->type);
  });
}

void Outline::add(const Sheet& sheet) {
  for (const SheetColumn& column : sheet.columns()) {
    if (!has_name(names, column.name)) names.push_back(column.name);
    if (!column.type) continue;
    if (const auto place = find_column(typed, column.name)) {
      typed[*place].type = widened(typed[*place].type, *column.type);
    } else {
      typed.push_back({column.name, widened(std::nullopt, *column.type)});
    }
  }
}

}  // namespace headrace::files
