#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "capture/postgres/wire.h"

namespace headrace::postgres {

// Everything about a table that can change its rows without a row event.
struct Fingerprint {
  struct Storage {
    Oid file = 0;
    std::string attached_by;

    bool operator==(const Storage&) const = default;
  };

  Oid table = 0;
  std::string shape;                  // A digest of the staged columns, their types and the key.
  std::string writers;                // A digest of the transactions that last altered those columns.
  std::string membership;             // In our publication.
  std::map<Oid, Storage> storage;     // Of the table and its partitions.
  std::map<Oid, std::string> labels;  // Digests of the enum labels that it can hold.

  [[nodiscard]] std::string text() const;
  [[nodiscard]] static std::optional<Fingerprint> parse(std::string_view text);

  bool operator==(const Fingerprint&) const = default;
};

struct Difference {
  // Why rows may have changed outside the log. If empty, all is well provided that:
  std::string cause;
  std::set<Oid> new_partitions;      // these joined the table without rows, and
  std::set<Oid> refiled_partitions;  // these got their new files from a truncation of the whole table.
};

[[nodiscard]] Difference compare(const Fingerprint& before, const Fingerprint& now);

}  // namespace headrace::postgres
