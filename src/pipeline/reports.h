#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "change/table.h"
#include "plan/describe.h"

// What the commands show.
namespace headrace {

struct Explanation {
  std::string model;
  std::string strategy;  // "incremental" or "recompute"
  std::string reason;
  std::string history;  // "none", "per commit" or "per epoch"
  std::vector<std::string> reads;
  std::vector<Column> columns;
  std::vector<OperatorLine> plan;
};

struct CheckReport {
  std::vector<Problem> problems;
  std::vector<Problem> warnings;
  std::vector<Table> tables;
  std::vector<Explanation> models;
};

struct SourceStatus {
  std::string name;
  std::string state;     // "new", "copying", "following", "reconnecting", "stopped", "not running"
  std::string position;  // Empty before the first copy.
  std::optional<Micros> last_commit;
  // The rest is unset while the source cannot be reached.
  std::optional<double> lag_seconds;  // Unset too where it is unknown.
  std::optional<std::uint64_t> lag_bytes;
  std::optional<std::uint64_t> retained_bytes;
  std::optional<std::uint64_t> transport_lag_bytes;  // These two are a standby's.
  std::optional<std::uint64_t> apply_lag_bytes;
  std::optional<Problem> problem;
};

struct RelationStatus {
  std::string name;
  std::string kind;      // "table" or "model"
  std::string state;     // "copying", "ready", "stopped" (its own fault) or "stale" (an input's)
  std::string position;  // "SOURCE OFFSET" for each source that it reads.
  std::optional<double> lag_seconds;
  std::int64_t rows = 0;
  std::optional<Problem> problem;  // Also set for a ready history that has duplicate keys.
};

struct Status {
  std::vector<SourceStatus> sources;
  std::vector<RelationStatus> relations;
};

struct Comparison {
  std::string relation;
  std::int64_t rows = 0;
  std::int64_t missing = 0;
  std::int64_t unexpected = 0;
  std::vector<std::string> differing_keys;  // The first few; whole rows where there is no key.
  std::string note;                         // Why it could not be compared, or with what instead.
  bool failed = false;                      // It differs, or it is stopped.
};

// What an erasure does, or cannot do, in one place.
struct Erased {
  enum class Outcome : std::uint8_t { kErased, kRebuilt, kKept, kNotReached };
  std::string place;
  Outcome outcome = Outcome::kErased;
  std::optional<std::int64_t> rows;
  std::string note;
};

struct CopyProgress {
  std::string table;
  std::int64_t rows = 0;
  double fraction = 0;
  bool done = false;
};

}  // namespace headrace
