#pragma once

#include "capture/files/ledger.h"
#include "capture/files/sheet.h"

namespace headrace::files {

// How a table's columns follow its drops.

[[nodiscard]] bool has_name(const std::vector<std::string>& names, const std::string& name);

// The columns of the last drop that this one lacks. A delta that only deletes needs none, and JSON leaves out
// what is NULL.
[[nodiscard]] std::vector<std::string> missing_columns(const Sheet& sheet, const Ledger& ledger);

// Why the table needs other columns for the sheet, if it does. Throws TableError if none would do.
[[nodiscard]] std::optional<std::string> column_change(const SourceSettings& source, const Table& table,
                                                       const Ledger& ledger, const Sheet& sheet);

// Notes which columns an applied sheet had, and which of them had values.
void note_columns(const Sheet& sheet, Ledger& ledger);

// The columns that a run of drops needs.
struct Outline {
  std::vector<std::string> names;
  std::vector<Column> typed;  // Those that have had a value.

  // Whether a column would have to become text for the sheet.
  [[nodiscard]] bool clashes_with(const Sheet& sheet) const;
  void add(const Sheet& sheet);
};

}  // namespace headrace::files
