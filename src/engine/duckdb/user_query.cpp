#include "engine/duckdb/user_query.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include <array>
#include <cstdint>
#include <format>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/duckdb/user_query_cells.h"

namespace headrace::duckdb {
namespace {

// A SELECT can call these, but they change the instance, read its memory, or run SQL that we cannot see.
constexpr auto kRefusedFunctions = std::to_array<std::string_view>(
    {"arrow_scan", "arrow_scan_dumb", "checkpoint", "disable_logging", "disable_profiling", "enable_logging",
     "enable_profiling", "force_checkpoint", "json_execute_serialized_sql", "query", "truncate_duckdb_logs",
     "write_log"});

// DuckDB leaves the warehouse and the spill folder open to these. A process that reads the warehouse as a
// plain file loses its lock on it.
constexpr auto kFileReaders = std::to_array<std::string_view>({"read_", "parquet_", "sniff_csv"});

[[noreturn]] void refuse(std::string cause, std::string fix = {}) {
  throw Error({.what = "cannot run the query", .cause = std::move(cause), .fix = std::move(fix)});
}

// Passes on DuckDB's message without its excerpt, which would show our SQL around the user's.
template <class Work>
auto in_users_terms(Work work) {
  try {
    return work();
  } catch (const Error& error) {
    const std::string& cause = error.problem().cause;
    refuse(cause.substr(0, cause.rfind("\n\nLINE ")), error.problem().fix);
  }
}

class ReadOnlyTransaction {
 public:
  explicit ReadOnlyTransaction(Connection& connection) : connection_(connection) {
    connection_.execute("BEGIN TRANSACTION READ ONLY");
  }
  ~ReadOnlyTransaction() {
    try {
      connection_.execute("ROLLBACK");
    } catch (const Error& error) {
      log::debug("cannot end a query's transaction: {}", error.what());
    }
  }
  ReadOnlyTransaction(const ReadOnlyTransaction&) = delete;
  ReadOnlyTransaction& operator=(const ReadOnlyTransaction&) = delete;

 private:
  Connection& connection_;
};

bool consume_keyword(std::string_view& sql, std::string_view keyword) {
  const std::string_view text = absl::StripLeadingAsciiWhitespace(sql);
  if (text.size() <= keyword.size() || !absl::StartsWithIgnoreCase(text, keyword) ||
      !absl::ascii_isspace(text[keyword.size()])) {
    return false;
  }
  sql = text.substr(keyword.size());
  return true;
}

struct Select {
  std::string sql;
  bool describes_catalog = false;  // SHOW, DESCRIBE or SUMMARIZE, which cannot follow DESCRIBE.

  // As a table. The text stays a string, whatever comments and semicolons it ends in.
  [[nodiscard]] std::string table() const { return std::format("query({})", quote_text(sql)); }
};

// DuckDB's parser decides what the text is, without running it: it serialises nothing but SELECTs.
Select vet(Connection& connection, std::string_view sql) {
  if (sql.contains('\0')) refuse("it holds a zero byte");
  const std::vector<std::string> facts = in_users_terms([&] {
    return connection
        .texts(
            std::format("SELECT tree->>'error_type', tree->>'error_message', json_array_length(tree, "
                        "'statements')::VARCHAR, "
                        "tree->>'$.statements[0].node.from_table.type', (tree->'$..function_name')::VARCHAR "
                        "FROM (SELECT json_serialize_sql({}) AS tree)",
                        quote_text(sql)))
        .at(0);
  });
  enum Fact : std::uint8_t { kErrorType, kErrorMessage, kStatements, kFrom, kFunctions };
  if (facts[kErrorType] == "not implemented" && facts[kErrorMessage].starts_with("Only SELECT")) {
    refuse("a query may only read",
           "use one SELECT, DESCRIBE, SHOW, SUMMARIZE or EXPLAIN, and give a PIVOT its IN list");
  }
  if (!facts[kErrorType].empty()) refuse(facts[kErrorMessage]);
  if (facts[kStatements] == "0") refuse("it is empty");
  if (facts[kStatements] != "1")
    refuse(std::format("it has {} statements", facts[kStatements]), "give one at a time");
  for (const std::string_view function : kRefusedFunctions) {
    if (absl::StrContainsIgnoreCase(facts[kFunctions], quote_name(function))) {
      refuse(std::format("a query may only read, and {}() can do more", function));
    }
  }
  for (const std::string_view prefix : kFileReaders) {
    if (absl::StrContainsIgnoreCase(facts[kFunctions], std::format("\"{}", prefix)))
      refuse("reading files is disabled");
  }
  return {.sql = std::string(sql), .describes_catalog = facts[kFrom] == "SHOW_REF"};
}

// A SELECT of the plan's lines.
Select explain(Connection& connection, std::string_view sql) {
  const std::string command = consume_keyword(sql, "analyze") ? "EXPLAIN ANALYZE " : "EXPLAIN ";
  const Select select = vet(connection, sql);
  const std::string plan = in_users_terms([&] { return connection.texts(command + select.sql).at(0).at(1); });
  return {std::format("SELECT unnest(string_split({}, chr(10))) AS plan",
                      quote_text(absl::StripTrailingAsciiWhitespace(plan)))};
}

std::vector<Column> describe(Connection& connection, const Select& select) {
  // Describing the text itself keeps repeated column names, which a subquery would number.
  const Select description{"DESCRIBE " + (select.describes_catalog ? "FROM " + select.table() : select.sql)};
  std::vector<Column> columns;
  for (const auto& row : connection.texts("SELECT column_name, column_type FROM " + description.table())) {
    columns.push_back({.name = row[0], .type = {row[1]}});
  }
  return columns;
}

// The statement on its own fails to bind in the same way, and then the message points into it.
std::vector<Column> bind_columns(Connection& connection, const Select& select) {
  try {
    return in_users_terms([&] { return describe(connection, select); });
  } catch (const Error& wrapped) {
    const std::string& cause = wrapped.problem().cause;
    if (!cause.starts_with("Binder Error") && !cause.starts_with("Catalog Error")) throw;
    try {
      connection.execute(select.sql);
    } catch (const Error& plain) {
      if (plain.problem().cause.starts_with(cause)) refuse(plain.problem().cause);
    }
    throw;
  }
}

void deliver(const arrow::RecordBatch& batch, AnswerSink& sink) {
  std::vector<const arrow::StringArray*> columns;
  for (const auto& column : batch.columns())
    columns.push_back(&dynamic_cast<const arrow::StringArray&>(*column));
  std::vector<std::optional<std::string_view>> cells(columns.size());
  for (std::int64_t row = 0; row < batch.num_rows(); ++row) {
    for (std::size_t i = 0; i < columns.size(); ++i) cells[i] = (*columns[i])[row];
    sink.row(cells);
  }
}

}  // namespace

void answer(Connection& connection, const std::string& sql, CellEncoding encoding, AnswerSink& sink) {
  std::optional<ReadOnlyTransaction> transaction(std::in_place, connection);
  std::string_view rest = sql;
  const Select select = consume_keyword(rest, "explain") ? explain(connection, rest) : vet(connection, sql);
  const std::vector<Column> columns = bind_columns(connection, select);
  sink.columns(columns);

  std::vector<std::string> names;
  std::vector<std::string> cells;
  for (const Column& column : columns) {
    names.push_back(std::format("c{}", names.size()));
    cells.push_back(cell_sql(names.back(), column.type, encoding));
  }
  const std::string printing = std::format("SELECT {} FROM {} AS answer({})", joined(cells, ", "),
                                           select.table(), joined(names, ", "));
  in_users_terms([&] {
    try {
      connection.stream(printing, [&](const Batch& batch) { deliver(*batch, sink); });
    } catch (const LostError&) {
      // With a result of one row, it fails before it streams, and says why.
      transaction.emplace(connection);
      connection.execute(std::format("SELECT max(hash(answer)) FROM ({}) AS answer", printing));
      throw;
    }
  });
}

}  // namespace headrace::duckdb
