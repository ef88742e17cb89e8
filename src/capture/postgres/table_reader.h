#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "capture/postgres/decoder.h"
#include "capture/postgres/scanners.h"

namespace headrace::postgres {

// Reads tables under one snapshot. Up to `workers` threads may each read a table of their own.
// All methods throw TableError for what concerns only one table.
class TableReader {
 public:
  // From the list of values to copy, the SELECTs that together give the wanted rows.
  using Selects = std::function<std::vector<std::string>(const std::string& values)>;

  // Requires: `holder` is in a repeatable-read transaction.
  TableReader(std::shared_ptr<Server> server, Lease holder, std::size_t workers, std::stop_token stop);

  // The server's time when the snapshot was taken over.
  [[nodiscard]] Micros time() const { return time_; }
  [[nodiscard]] std::pair<const CatalogTable*, TablePlan> find(const RelationName& name);
  [[nodiscard]] Table describe(const RelationName& name);
  // The one row of a query on that table.
  [[nodiscard]] Row ask(const RelationName& name, const std::string& sql);
  // With the scales that were found for it. Throws RowError if its columns or its key are others now.
  [[nodiscard]] std::pair<const CatalogTable*, TablePlan> find_as(const Table& staged);
  // The result of a SELECT that reads `table`, in the columns of `result`.
  void copy_result(const RelationName& table, const std::string& select, const TablePlan& result,
                   const RowSink& sink, const std::stop_token& stop);
  // The whole table, unless there are `selects`.
  void copy(const Table& staged, const RowSink& sink, const std::stop_token& stop,
            const Selects& selects = {});

 private:
  Scanners& scanners();
  [[nodiscard]] Printer printer();

  std::shared_ptr<Server> server_;
  std::size_t workers_;
  std::stop_token stop_;
  Lease holder_;  // Keeps the snapshot alive, and locks no table.
  std::string exported_;
  Micros time_ = 0;
  std::mutex mutex_;
  std::mutex one_large_table_;  // It takes all the workers.
  std::map<std::thread::id, Scanners> scanners_;
  std::unique_ptr<NameIndex> names_;
  Catalog catalog_;
};

// The column as COPY has to send it.
[[nodiscard]] std::string copied_value(const ColumnPlan& column);

}  // namespace headrace::postgres
