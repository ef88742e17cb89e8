#pragma once

#include <limits>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "capture/files/folder.h"

namespace headrace::files {

inline constexpr Micros kEver = std::numeric_limits<Micros>::min() + 1;
inline constexpr Micros kNever = std::numeric_limits<Micros>::max();

// Which of a table's drops have been applied. It is the table's fingerprint.
struct Ledger {
  static constexpr const char* kKind = "drops";

  struct Entry {
    std::int64_t size = 0;
    Micros modified = 0;
    std::string checksum;
    bool needed = true;  // No later full snapshot has replaced what it brought.
    // Of a file with a time column: its rows up to `through` are applied, and the next is due at `next`.
    Micros through = kNever;
    Micros next = kNever;
    Micros last_delete = kEver;

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Entry, size, modified, checksum, needed, through, next, last_delete)
  };

  // What a drop is held against.
  struct Census {
    std::int64_t rows = 0;            // After a delta, an estimate.
    std::vector<std::string> sample;  // The lowest hashes of the keys.
    std::string hashing;              // Hashes can be compared only while this stays the same.

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Census, rows, sample, hashing)
  };

  std::string shape;                   // A digest of the settings.
  std::map<std::string, Entry> files;  // Those that are still in the folder.
  bool lacks_some = false;             // A needed one has left it, or been changed.
  Micros lost_delete = kEver;          // The last delete in those that have left.
  Micros last_time = kEver;
  std::string last_name;
  std::vector<std::string> columns;  // Those of the last drop.
  std::vector<std::string> untyped;  // Those that have had no value yet.
  Census census;

  [[nodiscard]] const Entry* entry_of(const Drop& drop) const;
  [[nodiscard]] bool is_pending(const Drop& drop, Micros now) const;
  // Whether a later drop has been applied.
  [[nodiscard]] bool is_late(const Drop& drop) const;
  Entry& enter(const Drop& drop);
  // Forgets the files that are gone or changed. Returns whether one was only touched, which is worth storing.
  bool reconcile(const std::vector<Drop>& drops);

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Ledger, shape, files, lacks_some, lost_delete, last_time, last_name, columns,
                                 untyped, census)
};

}  // namespace headrace::files
