#include "engine/duckdb/session.h"

#include <arrow/array/array_primitive.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <format>

#include "base/error.h"
#include "base/text.h"
#include "engine/duckdb/binder.h"
#include "engine/duckdb/expr_printer.h"
#include "engine/duckdb/printer.h"
#include "engine/duckdb/user_query.h"

namespace headrace::duckdb {
namespace {

using plan::Held;
using plan::Plan;
using Lease = ScratchNames::Lease;
using Place = plan::TableName::Place;

constexpr const char* kPrivateCatalog = "temp";
constexpr std::int64_t kLargeScratchRows = 2048;

std::string internal(const std::string& table) { return print_table({Place::kInternal, {.name = table}}); }
std::string scratch(const RelationName& table) { return print_table({Place::kScratch, table}); }

std::string create_scratch(const RelationName& table) {
  return std::format("CREATE OR REPLACE {}TABLE {}", table.schema == kPrivateCatalog ? "TEMPORARY " : "",
                     scratch(table));
}

std::string column_list(const std::vector<Column>& columns) {
  return joined(columns, ", ",
                [](const Column& each) { return quote_name(each.name) + " " + each.type.name; });
}

std::vector<Column> numbered_columns(const plan::Fields& fields) {
  std::vector<Column> columns;
  for (const plan::Expr& each : fields) columns.push_back({column_name(columns.size()), each.type()});
  return columns;
}

std::string view_body(const View& view, Qualify qualify) {
  return std::format("({}) AS {}", joined(view.columns, ", ", quote_name), print_select(view.plan, qualify));
}

// Optimising a statement over a few held rows takes longer than it saves.
bool is_slight(const Plan& plan) {
  if (const auto* scan = plan->as<plan::TableScan>()) {
    return scan->table.place == Place::kScratch && !plan::is_bulk(plan);
  }
  return std::ranges::all_of(plan->inputs, is_slight);
}

class DuckSession final : public Session {
 public:
  DuckSession(Instance& instance, ScratchNames& names) : connection_(instance), shared_(&names) {
    connection_.execute(std::format("USE {}", kWarehouseCatalog));
  }

  Held hold(const Plan& plan) override { return plan ? hold_query(prepare(plan), plan->fields) : Held{}; }

  void add(Held& to, std::span<const Batch> batches, const plan::Fields& fields) override {
    std::int64_t rows = to.rows;
    for (const Batch& batch : batches) rows += batch->num_rows();
    if (rows == to.rows) return;
    const auto lease =
        to.plan ? std::static_pointer_cast<Lease>(to.plan->as<plan::TableScan>()->owner) : names().lease();
    if (!to.plan) {
      connection_.execute(
          std::format("{} ({})", create_scratch(lease->name), column_list(numbered_columns(fields))));
    }
    connection_.append({lease->name.schema, "main", lease->name.name}, batches);
    // The driver does not report a failure of its last flush, such as running out of memory.
    if (count("SELECT count(*) FROM " + scratch(lease->name)) != rows) {
      throw Error(
          {.what = "cannot hold a batch of rows", .cause = "DuckDB ran out of memory or of space to spill"});
    }
    to = held(lease, fields, rows);
  }

  Held hold_select(const std::string& sql, const std::map<RelationName, View>& relations,
                   const plan::Fields& fields) override {
    optimize(true);
    std::optional<SideCatalog> catalog;
    if (!relations.empty()) catalog.emplace(connection_);
    for (const auto& [name, view] : relations) {
      connection_.execute(
          std::format("CREATE VIEW {} {}", catalog->prepare(name), view_body(view, Qualify::kFully)));
    }
    const std::vector<Column> columns = numbered_columns(fields);
    const std::string casts = joined(columns, ", ", [](const Column& each) {
      return print_cast(each.name, each.type) + " AS " + each.name;
    });
    return hold_query(std::format("SELECT {} FROM {} AS q({})", casts, as_subquery(sql),
                                  joined(columns, ", ", [](const Column& each) { return each.name; })),
                      fields);
  }

  std::vector<std::vector<std::int64_t>> numbers(const Plan& plan) override {
    std::vector<std::vector<std::int64_t>> rows;
    read(plan, [&](const Batch& batch) {
      for (std::int64_t row = 0; row < batch->num_rows(); ++row) {
        auto& cells = rows.emplace_back();
        for (const auto& column : batch->columns()) {
          cells.push_back(column->IsNull(row) ? 0
                                              : dynamic_cast<const arrow::Int64Array&>(*column).Value(row));
        }
      }
    });
    return rows;
  }

  void read(const Plan& plan, const std::function<void(const Batch&)>& consume) override {
    if (plan) connection_.stream(prepare(plan), consume);
  }

  std::vector<std::vector<std::string>> texts(const Plan& plan) override {
    return plan ? connection_.texts(prepare(plan)) : std::vector<std::vector<std::string>>{};
  }

  void answer(const std::string& sql, CellEncoding encoding, AnswerSink& sink) override {
    optimize(true);
    duckdb::answer(connection_, sql, encoding, sink);
  }

  void begin() override {
    connection_.execute("BEGIN");
    in_transaction_ = true;
    // DuckDB starts a transaction in an attached database only when it first touches it.
    connection_.execute("SELECT as_of({version: 1, valid_from: 0, valid_to: 0}, 0)");
  }

  void commit() override {
    // A transaction that the driver let fail quietly would take COMMIT as ROLLBACK; this throws instead.
    if (std::exchange(appended_, false)) connection_.execute("SELECT 1");
    connection_.execute("COMMIT");
    in_transaction_ = false;
  }

  void rollback() override {
    in_transaction_ = false;
    try {
      connection_.execute("ROLLBACK");
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed COMMIT has ended the transaction.
    }
  }

  void interrupt() override { connection_.interrupt(); }

  std::vector<std::string> tables() override {
    std::vector<std::string> names;
    for (auto& row : connection_.texts(std::format(
             "SELECT table_name FROM duckdb_tables() WHERE database_name = '{}' AND schema_name = '{}'",
             kWarehouseCatalog, kInternalSchema))) {
      names.push_back(std::move(row[0]));
    }
    return names;
  }

  void create_table(const std::string& table, const std::vector<Column>& columns) override {
    connection_.execute(std::format("CREATE TABLE {} ({})", internal(table), column_list(columns)));
  }

  void drop_table(const std::string& table) override {
    connection_.execute("DROP TABLE IF EXISTS " + internal(table));
  }

  void replace_table(const std::string& table, const std::string& other) override {
    drop_table(table);
    connection_.execute(std::format("ALTER TABLE {} RENAME TO {}", internal(other), quote_name(table)));
  }

  // A sequence can be drawn from in parallel, which row_number() cannot.
  plan::Expr serial() override {
    connection_.execute("CREATE OR REPLACE TEMPORARY SEQUENCE _headrace_serial MINVALUE 0");
    return plan::call("nextval", Type::bigint(), {plan::literal("_headrace_serial", Type::text())});
  }

  std::int64_t insert(const std::string& table, const Plan& rows) override {
    return rows ? count(std::format("INSERT INTO {} {}", internal(table), prepare(rows))) : 0;
  }

  std::int64_t remove(const Plan& scan, const Plan& probe, const plan::Exprs& conditions) override {
    optimize(true);
    return count(print_delete(scan, probe, conditions));
  }

  void append(const std::string& table, const Batch& rows) override {
    appended_ = true;
    connection_.append({kWarehouseCatalog, kInternalSchema, table}, {&rows, 1});
  }

  void publish(const RelationName& name, const View& view) override {
    if (!name.schema.empty()) {
      connection_.execute(
          std::format("CREATE SCHEMA IF NOT EXISTS {}.{}", kWarehouseCatalog, quote_name(name.schema)));
    }
    connection_.execute(std::format("CREATE OR REPLACE VIEW {} {}", print_table({Place::kPublic, name}),
                                    view_body(view, Qualify::kWithinWarehouse)));
  }

  void withdraw(const RelationName& name) override {
    connection_.execute("DROP VIEW IF EXISTS " + print_table({Place::kPublic, name}));
  }

 private:
  void optimize(bool wanted) {
    if (wanted != optimizes_)
      connection_.execute(wanted ? "PRAGMA enable_optimizer" : "PRAGMA disable_optimizer");
    optimizes_ = wanted;
  }

  // Readies the connection for the plan, and prints it.
  std::string prepare(const Plan& plan) {
    optimize(!is_slight(plan));
    return print_select(plan);
  }

  // A shared name that a transaction took could not be used again until it ends.
  ScratchNames& names() { return in_transaction_ ? own_ : *shared_; }

  // From the result: the driver's own figure for rows affected is -1 where there are none.
  std::int64_t count(const std::string& sql) {
    std::int64_t rows = 0;
    connection_.stream(sql, [&](const Batch& batch) {
      rows = dynamic_cast<const arrow::Int64Array&>(*batch->column(0)).Value(0);
    });
    return rows;
  }

  Held hold_query(const std::string& select, const plan::Fields& fields) {
    const auto lease = names().lease();
    const std::int64_t rows = count(std::format("{} AS {}", create_scratch(lease->name), select));
    return held(lease, fields, rows);
  }

  Held held(const std::shared_ptr<Lease>& lease, const plan::Fields& fields, std::int64_t rows) {
    lease->large = rows > kLargeScratchRows;
    if (lease->large) drop_garbage(connection_, names());
    if (rows == 0) return {};
    plan::TableScan scan{.table = {Place::kScratch, lease->name}, .rows = rows, .owner = lease};
    for (const Column& column : numbered_columns(fields)) scan.columns.push_back(column.name);
    return {plan::make(std::move(scan), fields), rows};
  }

  Connection connection_;
  ScratchNames* shared_;
  ScratchNames own_{kPrivateCatalog};
  bool in_transaction_ = false;
  bool appended_ = false;
  bool optimizes_ = true;
};

}  // namespace

std::unique_ptr<Session> make_session(Instance& instance, ScratchNames& scratch) {
  return std::make_unique<DuckSession>(instance, scratch);
}

void drop_garbage(Connection& connection, ScratchNames& scratch_names) {
  for (const auto& lease : scratch_names.lease_garbage()) {
    connection.execute("DROP TABLE IF EXISTS " + scratch(lease->name));
    lease->large = false;
  }
}

}  // namespace headrace::duckdb
