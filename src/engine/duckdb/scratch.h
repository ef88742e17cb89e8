#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "change/table.h"

namespace headrace::duckdb {

// Hands out the names of scratch tables. A name is used again once no plan reads its table, so a small
// table is simply replaced and never needs dropping. Use from any thread.
class ScratchNames {
 public:
  explicit ScratchNames(std::string catalog) : catalog_(std::move(catalog)) {}

  struct Lease {
    RelationName name;  // Its schema is the catalog.
    bool large = true;
  };

  [[nodiscard]] std::shared_ptr<Lease> lease();
  // The large tables that no plan reads.
  [[nodiscard]] std::vector<std::shared_ptr<Lease>> lease_garbage();

 private:
  std::shared_ptr<Lease> lease(Lease free);

  std::string catalog_;
  std::mutex mutex_;
  std::vector<Lease> free_;
  int made_ = 0;
};

}  // namespace headrace::duckdb
