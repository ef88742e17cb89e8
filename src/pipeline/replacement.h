#pragma once

#include <filesystem>
#include <memory>
#include <vector>

#include "engine/engine.h"
#include "project/project.h"

namespace headrace {

// A new file for the warehouse. It is written in a folder beside the old one, and takes its place at one
// stroke. Requires: there is no other.
class Replacement {
 public:
  explicit Replacement(const Project& project);
  ~Replacement();
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  // The warehouse, for writing.
  [[nodiscard]] std::unique_ptr<Engine> open_warehouse() const;
  // For reading.
  [[nodiscard]] std::unique_ptr<Engine> open_other(const std::filesystem::path& file) const;

  // Requires: `engine` was opened here.
  void copy_from(Engine& engine) const;

  // These require that nobody has the warehouse open.
  // Gives the old file another name, which it returns, and under which it outlives `install`.
  [[nodiscard]] std::filesystem::path keep_old() const;
  void install() const;

 private:
  [[nodiscard]] std::filesystem::path draft() const { return options_.spill_folder / "draft"; }

  std::filesystem::path file_;
  EngineOptions options_;
};

// Throws unless a copy of `file` fits beside the warehouse.
void require_room_for_replacement(const Project& project, const std::filesystem::path& file);

// The warehouses that restores have kept.
[[nodiscard]] std::vector<std::filesystem::path> replaced_warehouses(const Project& project);

// Removes the spill files and unfinished copies of processes that were killed. Requires: no other host.
void remove_leftovers(const Project& project);

}  // namespace headrace
