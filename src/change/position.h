#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"

namespace headrace {

// Rises through a source's log. For PostgreSQL, an LSN.
using LogOffset = std::uint64_t;

// A place between two transactions of one source.
struct Position {
  // Every transaction that ends at or before this offset is included.
  LogOffset offset = 0;
  // The time of the last included change: max(commit time, previous + 1) over the transactions with
  // followed rows, starting from the first snapshot's time.
  Micros clock = 0;
  // Which log this is, in the source's own words, so that it can tell a restored or replaced one.
  std::string origin;

  bool operator==(const Position&) const = default;
};

}  // namespace headrace
