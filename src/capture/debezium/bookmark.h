#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "capture/debezium/records.h"

namespace headrace::debezium {

// Tells a change that a restarted connector sends again from a new one, by its place in the database's log.
// In doubt a change is new: applying it twice adds versions, but passing it over would lose it.
struct HighWater {
  std::string server;
  std::vector<std::int64_t> place;
  std::int64_t ties = 0;  // The changes seen at that very place.
  Micros time = 0;
  std::int64_t transaction = 0;
  std::int64_t order = 0;         // Of the last change, within that transaction.
  std::int64_t ties_to_pass = 0;  // While changes are being sent again.

  // Moves on if it is new.
  [[nodiscard]] bool admit(const Record& change);

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(HighWater, server, place, ties, time, transaction, order, ties_to_pass)
};

// How far a table has read. It is the table's fingerprint.
struct Bookmark {
  static constexpr const char* kKind = "debezium";

  struct InLane {
    std::string origin;
    std::int64_t first = 0;     // The table is made of the events from here
    std::int64_t next = 0;      // to here.
    std::int64_t surveyed = 0;  // The columns were chosen in view of the events before this.
    HighWater high_water;

    // Whether the events from `next` on are all there.
    [[nodiscard]] bool continues_in(const Bounds& bounds) const {
      return bounds.first <= next && next <= bounds.end && (origin.empty() || origin == bounds.origin);
    }

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(InLane, origin, first, next, surveyed, high_water)
  };

  std::string shape;  // A digest of the settings.
  std::map<std::string, InLane> lanes;
  std::int64_t transactions = 0;     // The next offset in their lane.
  std::string database;              // Where tables of one name in two databases could be mixed up.
  std::vector<std::string> untyped;  // Columns that have had no value yet.
  bool in_snapshot = false;          // The last change was a row of a snapshot that has more.

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Bookmark, shape, lanes, transactions, database, untyped, in_snapshot)
};

}  // namespace headrace::debezium
