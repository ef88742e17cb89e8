#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "capture/postgres/catalog.h"
#include "capture/postgres/catalog_probe.h"
#include "capture/postgres/event_writer.h"
#include "capture/postgres/server.h"
#include "capture/selection.h"
#include "capture/source.h"

namespace headrace::postgres {

// Finds the changes to followed tables that the log does not show, and stops those tables in the writer.
//
// The catalog is read later than the log, so it has every change at or before the position, and perhaps
// later ones. What changed and changed back in between is caught by the writer, or by its sightings.
class SchemaWatch {
 public:
  // Also makes the writer follow the tables that still are what they were.
  SchemaWatch(Server& server, CatalogProbe& probe, EventWriter& writer, std::vector<FollowedTable> tables);

  // Requires: the writer is flushed. If the verdict depends on the log up to an offset beyond `reached`,
  // returns that; read on to there and call again. It is never beyond `limit`: doubt that the log before
  // it does not clear is a fault.
  [[nodiscard]] std::optional<LogOffset> check(LogOffset reached, LogOffset limit);

  void forget(std::size_t table) { watched_.erase(table); }

  // The fingerprints that have changed harmlessly since the last call.
  [[nodiscard]] std::map<std::size_t, std::string> take_fingerprints();

 private:
  struct Watched {
    Table staged;
    Fingerprint known;
    Sightings seen;
  };
  struct Current {
    const CatalogTable* table;
    TablePlan plan;
    Difference difference;
  };

  bool refresh();
  void read_catalog_again();
  bool probe_what_was_read();
  bool note_sightings();
  [[nodiscard]] std::expected<Current, TableFault> look_up(const Watched& watched) const;
  [[nodiscard]] std::string contradiction(const Watched& watched, const Current& current);
  [[nodiscard]] bool joined_empty(const std::set<Oid>& partitions, bool has_key);

  Server& server_;
  CatalogProbe& probe_;
  EventWriter& writer_;
  std::map<std::size_t, Watched> watched_;
  NameIndex names_;
  Catalog catalog_;
  std::optional<LogOffset> catalog_offset_;  // The log before this holds all that the catalog shows.
  bool unjudged_ = true;
  std::map<std::size_t, std::string> fingerprints_;
};

}  // namespace headrace::postgres
