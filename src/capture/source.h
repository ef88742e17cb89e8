#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "base/error.h"
#include "change/events.h"
#include "change/position.h"
#include "change/table.h"
#include "project/project.h"

// Where changes come from. A failure that may pass by itself is an Error with Retry::kLater, and so is
// a call cut short by its stop token. After an error, drop the Snapshot or Log and ask for a new one.
namespace headrace {

// What a source holds now, and what stands in the way of following it.
struct Inspection {
  std::vector<Table> tables;      // The chosen tables that can be followed.
  std::vector<Problem> problems;  // Nothing can be followed until these are mended.
  // Tables that the settings name but that cannot be followed: missing, unreadable, without an identity.
  std::map<RelationName, Problem> refused;
  std::vector<Problem> warnings;  // Risks, and tables that were left out.
};

// One table's rows or events cannot be carried; the source's other tables are not affected.
class TableError : public Error {
 public:
  using Error::Error;
};

// What a call throws once its stop token is set.
void throw_if_stopped(const std::stop_token& stop);

// The log no longer continues from our position, so only a new copy can.
class GapError : public Error {
 public:
  using Error::Error;
};

// Takes a table's rows from `copy_workers` threads; calls with the same `worker` never overlap.
// `fraction` is the share of the table that has been read.
using RowSink = std::function<void(std::size_t worker, Batch rows, double fraction)>;

// Takes events in log order, on one thread at a time. Tables are numbered as given to `follow`.
class EventSink {
 public:
  virtual ~EventSink() = default;
  // May block for long. A large transaction arrives in many batches.
  virtual void append(std::size_t table, Batch events) = 0;
  virtual void truncate(std::size_t table, Truncation truncation) = 0;
};

// The past of a source that has only changes, and no state to read. A copy of one of its tables reaches
// just as far as the staged table does, and the log brings the rest. These throw TableError.
class Archive {
 public:
  virtual ~Archive() = default;
  // The table with columns for the changes to come. `staged` is null if there is none yet.
  [[nodiscard]] virtual Table adapt(const RelationName& name, const Table* staged) = 0;
  // Whether the events that made the table are all still there. If not, only its staged rows tell.
  [[nodiscard]] virtual bool has_all(const Table& table) = 0;
  // Delivers them, as table 0.
  virtual void replay(const Table& table, EventSink& sink, const std::stop_token& stop) = 0;
};

// A source's tables as they stood at one position. Up to `copy_workers` threads may each read a table of
// their own.
class Snapshot {
 public:
  virtual ~Snapshot() = default;

  // Its clock is the time at which the snapshot was taken.
  [[nodiscard]] virtual const Position& position() const = 0;

  // If there is one, it takes the place of `describe` and `copy`.
  [[nodiscard]] virtual Archive* archive() { return nullptr; }
  // The table's definition in this snapshot; `copy` delivers these columns. Throws TableError.
  [[nodiscard]] virtual Table describe(const RelationName& table) = 0;

  // The same for a pull, which only a source with hollow tables is asked for.
  [[nodiscard]] virtual Table prepare(const Table& pull) { return pull; }
  // Delivers every row. Throws TableError, and other tables can then still be copied. What the sink
  // throws is passed on.
  virtual void copy(const Table& table, const RowSink& sink, std::stop_token stop) = 0;
};

struct TableFault {
  Problem problem;
  // True if a new copy mends it, as after a schema change; false if the source's data has to change.
  bool needs_copy = false;
};

// A TableError that also says whether a new copy would mend it.
class RowError : public TableError {
 public:
  explicit RowError(const TableFault& fault) : TableError(fault.problem), needs_copy_(fault.needs_copy) {}
  [[nodiscard]] TableFault fault() const { return {.problem = problem(), .needs_copy = needs_copy_}; }

 private:
  bool needs_copy_;
};

// The fault of a table that changed in a way that no event can show.
[[nodiscard]] TableFault changed_outside_log(const RelationName& table, std::string cause);

struct Progress {
  Position position;    // The sink now has all events through here, and none beyond.
  bool behind = false;  // A backlog is waiting.
  // Tables whose events from this read must be thrown away. The log delivers no more for them.
  std::map<std::size_t, TableFault> faults;
  // Fingerprints that changed harmlessly, as by a truncation; they are stored with the position.
  std::map<std::size_t, std::string> fingerprints;
  std::map<std::size_t, Image> images;
  // For these tables, the column that says which of two rows with one key is newer. An older one is ignored.
  std::map<std::size_t, std::size_t> time_columns;
  bool alone = false;                // No other read may share its epoch, as with images.
  std::optional<Micros> current_at;  // When the source was last looked at, if that was before this read.
};

// Committed changes in commit order. Use from one thread, except where noted.
class Log {
 public:
  virtual ~Log() = default;

  // Delivers the whole transactions that are at hand, a bounded amount of them, waiting up to `wait`
  // for the first. Never passes `limit`, and reports exactly that offset once it has all before it.
  // The position advances without events too. Before it returns, it has checked that no table's
  // definition changed at or before the position. Throws GapError.
  virtual Progress read(EventSink& sink, std::chrono::milliseconds wait, std::optional<LogOffset> limit,
                        std::stop_token stop) = 0;

  // Lets the source discard its log through `offset`, for good. From any thread; does not block.
  // Requires: the warehouse is durable through `offset`. The last offset is sent before the log closes.
  virtual void acknowledge(LogOffset offset) = 0;
};

struct FollowedTable {
  Table table;
  LogOffset after = 0;  // Only transactions that end beyond this are delivered for the table.
};

struct LogState {
  std::optional<LogOffset> head;  // Unset if offsets are not bytes.
  // Of a standby: log that it has not received, and not replayed.
  std::optional<std::uint64_t> transport_lag_bytes;
  std::optional<std::uint64_t> apply_lag_bytes;
  std::uint64_t retained_bytes = 0;  // What the source keeps because of us.
  std::optional<Problem> warning;
};

// One database. Every method may be called from any thread, also while a Log is being read.
class Source {
 public:
  virtual ~Source() = default;

  // Changes nothing. Throws if the source cannot be reached.
  [[nodiscard]] virtual Inspection inspect() = 0;

  // Makes the log carry exactly these tables from now on.
  virtual void publish(const std::vector<Table>& tables) = 0;

  // Starts the log anew at the returned snapshot, dropping what was retained for us. Requires: publish.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> start(std::stop_token stop) = 0;

  // A snapshot at a position of the running log.
  [[nodiscard]] virtual std::unique_ptr<Snapshot> snapshot(std::stop_token stop) = 0;

  // Reads from the lowest of `from` and the tables' `after`. Transactions at or before `from` do not
  // move the clock, and their events carry its time; the reported position is never below `from`, and
  // the first read goes on until it gets there. Throws GapError.
  [[nodiscard]] virtual std::unique_ptr<Log> follow(std::vector<FollowedTable> tables,
                                                    const Position& from) = 0;

  // An offset that covers every transaction committed before the call, and that `read` soon reaches.
  [[nodiscard]] virtual LogOffset barrier() = 0;

  // Changes nothing.
  [[nodiscard]] virtual LogState log_state() = 0;

  // Removes what we created on the source, and names each thing removed.
  virtual std::vector<std::string> detach() = 0;

  // An offset as the source's own tools print it.
  [[nodiscard]] virtual std::string offset_text(LogOffset offset) const = 0;
};

struct SourceOptions {
  std::string identity;  // Makes the names of our objects on the source unique, with the source's name.
  std::size_t copy_workers = 1;
  std::size_t memory_bytes = std::size_t{256} << 20U;  // For a source that has to hold rows itself.
  std::filesystem::path state_folder;
  std::vector<Table> staged;  // Spares a source without a catalog working out their columns again.
};

// Does not connect yet.
[[nodiscard]] std::unique_ptr<Source> open_source(const SourceSettings& settings,
                                                  const SourceOptions& options);

struct SourceAddress {
  std::string database;
  std::string url_without_password;
  bool had_password = false;
};

// Takes a URL apart without connecting. Throws if it is malformed.
[[nodiscard]] SourceAddress source_address(const std::string& url);

}  // namespace headrace
