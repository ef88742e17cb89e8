#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "capture/polled/comparing.h"
#include "capture/postgres/standby/changed_blocks.h"
#include "capture/postgres/standby/replay.h"
#include "capture/postgres/table_reader.h"

namespace headrace::postgres {

// A standby frozen between two records of its log. A table's changes since an earlier cut are found by
// reading the blocks that the log names.
class Cut final : public ComparingReading {
 public:
  Cut(std::shared_ptr<Server> server, Replay& replay, LogOffset offset, std::size_t workers,
      const std::stop_token& stop);

  Table describe(const RelationName& name) override;
  Table prepare(const Table& pull) override;
  void copy(const Table& table, const RowSink& sink, std::stop_token stop) override;
  bool advance(Round& round, bool thorough, const std::stop_token& stop) override;

 protected:
  Findings compare(const Table& staged, bool thorough, const RowSink& sink,
                   const std::stop_token& stop) override;

 private:
  struct Cursor;
  struct PullCursor;
  using Window = std::map<Oid, FileChanges>;
  using Places = std::vector<std::int64_t>;  // Values of kBlockColumn.

  void require_standstill();
  [[nodiscard]] Cursor first_cursor(const TablePlan& plan);
  [[nodiscard]] const Window* window_since(const Cursor& cursor);
  [[nodiscard]] std::optional<Places> places_to_read(const CatalogTable& table, const Window& window,
                                                     Cursor& cursor);
  [[nodiscard]] std::optional<Places> changes_of(const Table& staged, Cursor& cursor);
  [[nodiscard]] Findings compare_pull(const Table& pull, const RowSink& sink, const std::stop_token& stop);
  [[nodiscard]] Fate fate(TransactionId transaction);

  std::shared_ptr<Server> server_;
  std::stop_token stop_;
  std::shared_ptr<void> freeze_;
  ReplayState state_;
  std::expected<std::string, Problem> block_function_;
  std::unique_ptr<TableReader> reader_;
  std::mutex mutex_;
  std::optional<std::set<TransactionId>> open_;
  std::map<LogOffset, std::optional<Window>> windows_;
  std::map<TransactionId, Fate> fates_;
};

}  // namespace headrace::postgres
