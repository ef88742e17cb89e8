#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "capture/postgres/pgoutput.h"
#include "capture/postgres/row_builder.h"
#include "capture/source.h"

namespace headrace::postgres {

// What the log showed of a table that the catalog has to agree with.
struct Sightings {
  Labels labels;
  std::set<Oid> partitions;
  std::optional<std::uint32_t> truncated_by;  // The last transaction that did.
};

// Turns the changes of pgoutput into batches of events, and keeps the source's clock.
class EventWriter {
 public:
  EventWriter(const Position& from, Printer printer);

  // Delivers the table's changes in transactions that end beyond `after`.
  void follow(std::size_t table, TablePlan plan, LogOffset after);
  // Ends that for good, and reports the fault once.
  void stop(std::size_t table, TableFault fault);

  // The changes of a repeated transaction are passed over.
  void begin(const pgoutput::Begin& begin, bool repeated);
  void describe(const pgoutput::Relation& relation);
  void write(const pgoutput::Change& change, EventSink& sink);
  void write(const pgoutput::Truncate& truncate, EventSink& sink);
  // Hands over every batch that has been begun.
  void flush(EventSink& sink);

  [[nodiscard]] Micros clock() const { return clock_; }
  [[nodiscard]] std::int64_t event_count() const { return sequence_; }
  // These two return what has come up since their last call.
  [[nodiscard]] std::map<std::size_t, TableFault> take_faults();
  [[nodiscard]] std::map<std::size_t, Sightings> take_sightings();

 private:
  struct Target {
    std::size_t number = 0;
    LogOffset after = 0;
    std::unique_ptr<RowBuilder> rows;  // Null once stopped.
    // The log's last description of the table: its width, the staged columns' places in it, and why it
    // does not fit. That is no fault until a change relies on it.
    std::size_t logged_columns = 0;
    std::vector<std::size_t> places;
    std::string misfit = "the log did not describe it";
    std::set<Oid> partitions;
    bool touched = false;
  };

  Target* find(Oid relation);
  Target* enter(Oid relation);
  void write_rows(Target& target, const pgoutput::Change& change);
  void flush(Target& target, EventSink& sink);
  void stop(Target& target, TableFault fault);

  Printer printer_;
  LogOffset from_;
  Micros clock_;
  std::int64_t sequence_ = 0;
  pgoutput::Begin transaction_;
  bool repeated_ = false;
  bool clock_is_set_ = false;
  std::unordered_map<Oid, Target> targets_;
  std::vector<Target*> touched_;
  std::optional<pgoutput::Relation> other_relation_;  // Described since the last change, and not followed.
  std::size_t held_bytes_ = 0;
  std::map<std::size_t, TableFault> faults_;
  std::map<std::size_t, Sightings> sightings_;
  // Scratch space, kept so that a row allocates nothing.
  Tuple before_;
  Tuple after_;
  std::vector<std::int16_t> unchanged_;
};

}  // namespace headrace::postgres
