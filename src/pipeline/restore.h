#pragma once

#include <filesystem>
#include <vector>

#include "pipeline/replacement.h"
#include "store/catalog.h"

namespace headrace {

// Puts a backup in the warehouse's place. The backup itself is only read.
class Restoration {
 public:
  // Copies the backup, which reads and checks all of it. Throws if it is none, or cannot be used.
  Restoration(const Project& project, const std::filesystem::path& backup);

  [[nodiscard]] const Catalog& catalog() const { return catalog_; }
  // Why `run` would refuse the restored warehouse.
  [[nodiscard]] std::vector<Problem> obstacles() const;

  // Returns where the replaced warehouse is kept; nothing if there was none. Throws with Retry::kLater while
  // another process has it open. Requires: no host.
  [[nodiscard]] std::filesystem::path install() const;

 private:
  [[nodiscard]] Catalog close_old_warehouse() const;

  const Project* project_;
  Replacement replacement_;
  Catalog catalog_;
};

}  // namespace headrace
