#pragma once

#include <optional>
#include <string>
#include <vector>

#include "capture/files/folder.h"
#include "capture/selection.h"
#include "engine/duckdb/connection.h"

namespace headrace::files {

// A DuckDB of its own that reads one source's files, and no others. Use from one thread at a time.
class Desk {
 public:
  Desk(const SourceSettings& source, const SourceOptions& options);

  [[nodiscard]] duckdb::Connection& connection() { return connection_; }
  [[nodiscard]] std::string new_name() { return "sheet" + std::to_string(++names_); }

 private:
  duckdb::Instance instance_;
  duckdb::Connection connection_{instance_};
  int names_ = 0;
};

[[nodiscard]] bool is_operation(const SourceSettings& source, const SourceName& table,
                                const std::string& column);
[[nodiscard]] std::optional<Type> type_of(const std::vector<Column>& columns, const std::string& name);

struct SheetColumn {
  std::string name;
  std::optional<Type> type;  // The narrowest that holds its values. Unset if it has none.
  std::string sql;
};

// One drop, read whole and understood. Its table's `rowid` has the file's order.
class Sheet {
 public:
  // `known` are the table's columns so far, whose kinds of type the file must keep to. Throws TableError.
  Sheet(Desk& desk, const SourceSettings& source, const SourceName& table, const Drop& drop,
        const std::vector<Column>& known);
  ~Sheet();
  Sheet(const Sheet&) = delete;
  Sheet& operator=(const Sheet&) = delete;

  [[nodiscard]] const Drop& drop() const { return drop_; }
  [[nodiscard]] const std::string& table() const { return table_; }
  [[nodiscard]] duckdb::Connection& connection() const { return *connection_; }
  [[nodiscard]] bool is_snapshot() const { return !operation_ && !is_timed_; }
  // Without the excluded ones and the operation.
  [[nodiscard]] const std::vector<SheetColumn>& columns() const { return columns_; }
  [[nodiscard]] const SheetColumn* find(const std::string& name) const;
  // As that type, and NULL if the sheet lacks it.
  [[nodiscard]] std::string value(const Column& column) const;
  // Unset unless it is a delta.
  [[nodiscard]] const std::optional<std::string>& operation() const { return operation_; }

  // Aggregates over the rows that meet the condition, as text. NULL is empty.
  [[nodiscard]] std::vector<std::string> ask(const std::vector<std::string>& aggregates,
                                             const std::string& condition = "true") const;
  // Refuses the drop for the first row that meets the condition, and so has `fault`.
  void refuse_rows(const std::string& condition, std::string_view fault, std::string fix) const;

 private:
  struct Raw;

  [[nodiscard]] Raw open_csv(const SourceSettings& source, const std::vector<std::string>& known);
  [[nodiscard]] Raw open_typed();
  void load(const SourceSettings& source, const SourceName& table, const std::vector<Column>& known);
  [[nodiscard]] bool load_plainly(Raw& raw);
  void create(const Raw& raw, const std::vector<std::string>& values);
  void refuse_ragged_rows();
  void hold_total() const;

  duckdb::Connection* connection_;
  Drop drop_;
  std::string table_;
  bool is_timed_;
  std::vector<SheetColumn> columns_;
  std::optional<std::string> operation_;
};

}  // namespace headrace::files
