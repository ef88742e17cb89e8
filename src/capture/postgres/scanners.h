#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "capture/postgres/catalog.h"
#include "capture/postgres/server.h"
#include "capture/postgres/table_plan.h"

namespace headrace::postgres {

// The connections that read tables under one exported snapshot. They lock one table at a time, and
// give way as soon as another session waits for that lock.
class Scanners {
 public:
  using Work = std::function<void(std::size_t worker, Connection&, const std::stop_token&)>;

  Scanners(Server& server, std::string snapshot);

  // Locks the table, makes sure that it still is what the snapshot saw, and calls `work` on as many
  // threads as `prepare` asks for, which may be none. Throws TableError for what concerns only this table.
  void scan(const CatalogTable& table, const TablePlan& plan,
            const std::function<std::size_t(Connection&)>& prepare, const Work& work,
            const std::stop_token& stop);

 private:
  Connection& enter_snapshot(std::size_t worker, const std::stop_token& stop);
  void lock(const CatalogTable& table, const TablePlan& plan, const std::stop_token& stop);

  bool give_way(std::size_t workers);

  Server& server_;
  std::string snapshot_;
  std::vector<std::unique_ptr<Connection>> connections_;
};

// The table as it goes after FROM, without any heirs.
[[nodiscard]] std::string from_clause(const CatalogTable& table);

}  // namespace headrace::postgres
