#include "capture/postgres/scanners.h"

#include <absl/cleanup/cleanup.h>

#include <exception>
#include <format>
#include <ranges>
#include <utility>

#include "base/text.h"
#include "base/threads.h"
#include "capture/source.h"

namespace headrace::postgres {
namespace {

TableError copy_error(const TablePlan& plan, std::string cause, Retry retry) {
  return TableError(
      {.what = std::format("cannot copy {}", plan.name.text()), .cause = std::move(cause), .retry = retry});
}

}  // namespace

Scanners::Scanners(Server& server, std::string snapshot) : server_(server), snapshot_(std::move(snapshot)) {}

void Scanners::scan(const CatalogTable& table, const TablePlan& plan,
                    const std::function<std::size_t(Connection&)>& prepare, const Work& work,
                    const std::stop_token& stop) {
  absl::Cleanup hang_up = [this] { connections_.clear(); };
  try {
    lock(table, plan, stop);
    const std::size_t workers = prepare(*connections_.front());
    for (std::size_t worker = 1; worker < workers; ++worker) enter_snapshot(worker, stop);
    side_by_side(
        workers, stop,
        [&](std::size_t worker, const std::stop_token& aborted) {
          work(worker, *connections_[worker], aborted);
        },
        [&] {
          if (give_way(workers))
            throw copy_error(plan, "gave way to a session that waited for its lock", Retry::kLater);
        });
    connections_.resize(1);
    connections_.front()->query("COMMIT", stop);
  } catch (const ServerError& error) {
    if (error.is(sqlstate::kLockTimeout))
      throw copy_error(plan, "another session has locked it", Retry::kLater);
    if (error.is_transient()) throw;
    throw copy_error(plan, error.problem().cause, Retry::kAfterFix);
  }
  std::move(hang_up).Cancel();
}

Connection& Scanners::enter_snapshot(std::size_t worker, const std::stop_token& stop) {
  if (worker == connections_.size()) connections_.push_back(server_.connect(Connection::Kind::kSql, stop));
  try {
    connections_.at(worker)->query(
        std::format("{}; SET TRANSACTION SNAPSHOT {}", kBeginReading, quote_text(snapshot_)), stop);
  } catch (const ServerError& error) {
    Problem problem = error.problem();
    problem.retry = Retry::kLater;  // The session that held the snapshot is gone.
    throw Error(problem);
  }
  return *connections_[worker];
}

// A table that was rewritten or truncated since looks empty to the snapshot. LOCK TABLE would ask for
// more than the privilege to read the staged columns.
void Scanners::lock(const CatalogTable& table, const TablePlan& plan, const std::stop_token& stop) {
  const auto changed = [&] { return copy_error(plan, "it was altered after the snapshot", Retry::kLater); };
  try {
    enter_snapshot(0, stop).query(std::format("SELECT FROM {} LIMIT 0", from_clause(table)), stop);
  } catch (const ServerError& error) {
    if (error.is_transient()) throw;
    throw changed();
  }
  const Catalog catalog = read_catalog(*server_.lease(stop), server_.object_name(), {table.oid});
  const CatalogTable* current = catalog.find(table.oid);
  if (current == nullptr || current->sql_name != table.sql_name) throw changed();
  const auto now = plan_table(server_.settings(), catalog, *current);
  if (!now) throw TableError(now.error());
  if (now->fingerprint.shape != plan.fingerprint.shape ||
      now->fingerprint.storage != plan.fingerprint.storage) {
    throw changed();
  }
}

// Ends the sessions from outside, since a worker may be held up in its sink.
bool Scanners::give_way(std::size_t workers) {
  const std::string ours = joined(connections_ | std::views::take(workers), ",", [](const auto& connection) {
    return std::to_string(connection->process_id());
  });
  return !server_.lease()
              ->query(std::format(R"(SELECT pg_terminate_backend(ours) FROM unnest(ARRAY[{0}]) ours
        WHERE EXISTS (SELECT FROM pg_locks WHERE NOT granted AND locktype = 'relation'
                      AND pg_blocking_pids(pid) && ARRAY[{0}]))",
                                  ours))
              .empty();
}

std::string from_clause(const CatalogTable& table) {
  return table.is_partitioned() ? table.sql_name : "ONLY " + table.sql_name;
}

}  // namespace headrace::postgres
