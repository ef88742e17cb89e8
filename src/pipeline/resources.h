#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "capture/source.h"
#include "engine/engine.h"
#include "pipeline/installation.h"

namespace headrace {

// The one memory budget, shared out.
struct Resources {
  explicit Resources(const Project& project);

  std::size_t engine_bytes;
  std::int64_t index_bytes;
  std::size_t epoch_bytes;  // Of one source's events, as they arrive.
  std::size_t copy_workers;
};

[[nodiscard]] SourceOptions source_options(const Project& project, std::string identity);
[[nodiscard]] EngineOptions engine_options(const Project& project, Access access);

// The writer's, and those of readers that have ended. Requires: there is no writer.
[[nodiscard]] std::vector<std::filesystem::path> abandoned_spill_folders(const Project& project);

}  // namespace headrace
