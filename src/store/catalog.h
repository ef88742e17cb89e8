#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "change/position.h"
#include "engine/engine.h"
#include "plan/delta/history_rule.h"
#include "project/project.h"

// What the warehouse knows about itself. It is committed with the rows that it describes.
namespace headrace {

// Raise it with any change to these records or to the tables' layout, and add a migration.
inline constexpr int kFormatVersion = 1;

struct RelationRecord {
  std::int64_t number = 0;  // Names its tables. A relation that is built anew gets a new one.
  std::vector<Column> columns;
  std::optional<std::vector<std::size_t>> key;  // Columns in which no two rows agree.
};

// A relation without one stands at its sources' positions.
struct Stop {
  Problem problem;
  bool own = true;                     // False if it only waits for an input.
  std::map<std::string, Position> at;  // Where it stands in each of its sources.
};

struct SourceRecord {
  std::string identity;              // Names our objects on the source; empty once detached.
  std::string home;                  // The warehouse's path, by which a copy of it knows that it is one.
  std::optional<Position> position;  // Unset until the log has been started.
  Micros kept_since = 0;             // Changes up to here may have been discarded.
};

struct TableCopy {
  Table table;
  RelationRecord relation;
  // The copy's snapshot, until the log has been applied to it through the source's position.
  std::optional<LogOffset> joins_at;
};

struct TableRecord {
  std::string source;
  std::optional<TableCopy> current;  // What readers see.
  std::optional<TableCopy> fresh;    // Complete, and waiting to replace it.
  std::optional<Stop> stop;          // Of `current`.
};

struct ModelRecord {
  ModelSettings settings;  // The text that it was built from.
  std::string signature;   // Of its plan and its inputs' numbers; another one means building it again.
  // Its hidden stages, then a history's clashes, then the model. Empty if it has never been built.
  std::vector<RelationRecord> relations;
  std::vector<RelationRecord> archives;  // A history as it was before each edit that dropped something.
  std::set<std::string> sources;
  plan::HistoryCounters counters;
  Micros computed_at = 0;  // Of a model that is recomputed on a schedule.
  std::optional<Stop> stop;
};

// A stretch of a source's log that was replaced by a copy, so that histories lack its commits.
struct GapRecord {
  std::string relation;
  Micros from = 0;
  Micros to = 0;
  std::string reason;
};

struct Catalog {
  std::map<std::string, SourceRecord> sources;
  std::map<RelationName, TableRecord> tables;
  std::map<std::string, ModelRecord> models;
};

// Records to put or, where unset, to remove.
struct CatalogEdit {
  std::map<std::string, std::optional<SourceRecord>> sources;
  std::map<RelationName, std::optional<TableRecord>> tables;
  std::map<std::string, std::optional<ModelRecord>> models;
  std::vector<GapRecord> gaps;

  [[nodiscard]] bool empty() const { return sources.empty() && tables.empty() && models.empty(); }
  void apply_to(Catalog& catalog) const;
};

// Starts an empty catalog where there is none and `create` is set. Throws if the format is a later one.
[[nodiscard]] Catalog read_catalog(Session& session, bool create);
// Requires: a transaction.
void write_catalog(Session& session, const CatalogEdit& edit);

}  // namespace headrace
