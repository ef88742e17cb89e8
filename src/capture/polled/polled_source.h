#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "capture/polled/delivery.h"
#include "capture/source.h"

namespace headrace {

// The followed tables of a polled source, and what one read finds about them.
struct Round {
  std::map<std::size_t, Table> tables;  // By number; without those that have had a fault.
  Delivery delivery;
  Progress progress;

  // The fingerprint is a polled table's own place in the source, and is committed with its rows.
  void move(std::size_t table, const std::string& fingerprint);
  void stop(std::size_t table, TableFault fault);
};

// One look at a source that has no log to follow.
class Reading : public Snapshot {
 public:
  explicit Reading(LogOffset offset) : position_{.offset = offset, .clock = static_cast<Micros>(offset)} {}

  [[nodiscard]] const Position& position() const final { return position_; }
  // Brings the tables some of the way to this reading, and returns whether it has to be called again.
  // Unless it is `thorough`, it may pass over changes that only a full comparison finds.
  virtual bool advance(Round& round, bool thorough, const std::stop_token& stop) = 0;

 protected:
  Position
      position_;  // NOLINT(misc-non-private-member-variables-in-classes): a reading may know a better clock.
};

// A reading of a source that has only changes. It is at the start of time, and advances from there.
class ArchiveReading : public Reading, public Archive {
 public:
  using Reading::Reading;

  Archive* archive() final { return this; }
  Table describe(const RelationName& table) final { return adapt(table, nullptr); }
  void copy(const Table& /*table*/, const RowSink& /*sink*/, std::stop_token /*stop*/) final {}
  // The time of the first change.
  [[nodiscard]] virtual Micros beginning() = 0;
};

// Makes a log of readings, one after each pause and one for each barrier. An offset is the time at which a
// reading began. Outlives its logs and snapshots.
class PolledSource : public Source {
 public:
  PolledSource(SourceSettings settings, SourceOptions options);

  void publish(const std::vector<Table>& /*tables*/) override {}
  std::unique_ptr<Snapshot> start(std::stop_token stop) final;
  std::unique_ptr<Snapshot> snapshot(std::stop_token stop) final;
  std::unique_ptr<Log> follow(std::vector<FollowedTable> tables, const Position& from) override;
  LogOffset barrier() override;
  LogState log_state() override { return {}; }
  std::vector<std::string> detach() override { return {}; }
  [[nodiscard]] std::string offset_text(LogOffset offset) const final;

  [[nodiscard]] const SourceSettings& settings() const { return settings_; }
  [[nodiscard]] const SourceOptions& options() const { return options_; }
  // As they were last known, which will do for their columns and no more.
  [[nodiscard]] std::vector<Table> staged_tables() const;

 protected:
  // Null if the source is not fit to be read yet. A reading that is `shared` with a copy must stand still
  // from now on; another may put off touching the source until it advances.
  [[nodiscard]] virtual std::shared_ptr<Reading> look(LogOffset offset, bool shared,
                                                      const std::stop_token& stop) = 0;

 private:
  class PolledLog;

  LogOffset next_offset();
  std::shared_ptr<Reading> shared_reading(const std::stop_token& stop);

  SourceSettings settings_;
  SourceOptions options_;
  mutable std::mutex mutex_;
  std::condition_variable_any asked_;
  LogOffset last_offset_ = 0;
  LogOffset barrier_ = 0;
  LogOffset answered_ = 0;  // The last reading that the tables have reached.
  Stopwatch since_answer_;
  std::map<LogOffset, std::weak_ptr<Reading>> shared_;
};

// Sleeps, and throws if it is stopped.
void pause_for(std::chrono::milliseconds time, const std::stop_token& stop);

}  // namespace headrace
