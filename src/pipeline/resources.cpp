#include "pipeline/resources.h"

#include <absl/strings/numbers.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <format>
#include <thread>

namespace headrace {
namespace {

// Code, stacks, batches in flight, and what the allocators keep.
constexpr std::size_t kUncounted = std::size_t{320} << 20U;
constexpr std::size_t kLeastCounted = std::size_t{128} << 20U;
// The engine gets this much before indexes get any: they are only a cache.
constexpr std::size_t kEngineFirst = std::size_t{512} << 20U;

constexpr std::string_view kWriterSpill = "spill";
constexpr std::string_view kReaderSpill = "spill-";  // And the process's id, and perhaps a source's.

bool holds_rows(const SourceSettings& source) {
  return source.capture == Capture::kFiles || source.capture == Capture::kSqlite;
}

// What the sources that hold rows themselves share.
std::size_t for_sources(const Project& project) {
  return std::ranges::any_of(project.sources, holds_rows) ? project.warehouse.memory_bytes / 4 : 0;
}

std::size_t counted(const Project& project) {
  const std::size_t all = project.warehouse.memory_bytes;
  return std::max(all - std::min(all, kUncounted + (all / 16) + for_sources(project)), kLeastCounted);
}

std::size_t for_indexes(const Project& project) {
  return (counted(project) - std::min(counted(project), kEngineFirst)) * 3 / 5;
}

}  // namespace

Resources::Resources(const Project& project)
    : engine_bytes(counted(project) - for_indexes(project)),
      index_bytes(static_cast<std::int64_t>(for_indexes(project))),
      epoch_bytes(std::min(engine_bytes / 12, std::size_t{256} << 20U)),
      copy_workers(std::clamp(std::thread::hardware_concurrency(), 1U, 4U)) {}

SourceOptions source_options(const Project& project, std::string identity) {
  const auto holders = std::max<std::size_t>(std::ranges::count_if(project.sources, holds_rows), 1);
  return {.identity = std::move(identity),
          .copy_workers = Resources(project).copy_workers,
          .memory_bytes = std::max(for_sources(project) / holders, kLeastCounted),
          .state_folder = project.state_folder()};
}

EngineOptions engine_options(const Project& project, Access access) {
  const bool reads = access == Access::kRead;
  EngineOptions options{
      .memory_bytes = Resources(project).engine_bytes,
      .spill_folder = project.state_folder() /
                      (reads ? std::format("{}{}", kReaderSpill, getpid()) : std::string(kWriterSpill))};
  if (!reads || std::filesystem::exists(project.warehouse.file)) {
    options.file = project.warehouse.file;
    options.read_only = reads;
  }
  return options;
}

std::vector<std::filesystem::path> abandoned_spill_folders(const Project& project) {
  std::vector<std::filesystem::path> folders{project.state_folder() / kWriterSpill};
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(project.state_folder(), unreadable)) {
    const std::string name = entry.path().filename();
    pid_t reader = 0;
    if (name.starts_with(kReaderSpill) &&
        absl::SimpleAtoi(name.substr(0, name.find('-', kReaderSpill.size())).substr(kReaderSpill.size()),
                         &reader) &&
        kill(reader, 0) != 0 && errno == ESRCH) {
      folders.push_back(entry.path());
    }
  }
  return folders;
}

}  // namespace headrace
