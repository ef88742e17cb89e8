#pragma once

#include <map>
#include <optional>
#include <vector>

#include "capture/source.h"
#include "store/catalog.h"
#include "store/staging.h"

namespace headrace {

struct TableIntake {
  HeldEvents held;
  std::vector<Batch> batches;  // Too few to have been worth holding yet.
  std::optional<TableFault> fault;
  std::optional<std::string> fingerprint;

  // Leaves nothing behind.
  [[nodiscard]] HeldEvents take_events(Session& session, const Table& table);
};

// Whole transactions that have been read and not yet applied: the next epoch.
struct Intake {
  Position position;
  bool behind = false;
  bool alone = false;
  Micros read_at = 0;
  std::size_t bytes = 0;
  std::map<std::int64_t, TableIntake> tables;  // By relation number.
};

// Collects one read. Large amounts go to the engine at once, which can spill them.
class Collector final : public EventSink {
 public:
  Collector(Session& session, const std::vector<TableCopy>& tables) : session_(&session), tables_(&tables) {}

  void append(std::size_t table, Batch events) override;
  void truncate(std::size_t table, Truncation truncation) override;
  [[nodiscard]] Intake finish(const Progress& progress) &&;

 private:
  TableIntake& of(std::size_t table) { return intake_.tables[tables_->at(table).relation.number]; }

  Session* session_;
  const std::vector<TableCopy>* tables_;
  Intake intake_{.read_at = wall_clock()};
  std::map<std::size_t, plan::Held> held_;
  std::size_t unheld_bytes_ = 0;
};

}  // namespace headrace
