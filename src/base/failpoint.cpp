#include "base/failpoint.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <format>

namespace headrace {

Path forced_path() {
  static const Path path = [] {
    const char* const set = std::getenv("HEADRACE_PATH");
    const std::string_view name = set != nullptr ? set : "";
    if (name == "indexed") return Path::kIndexed;
    return name == "bulk" ? Path::kBulk : Path::kBySize;
  }();
  return path;
}

void failpoint(std::string_view step) {
  static const char* const setting =
      std::getenv("HEADRACE_KILL_AT");  // NOLINT(concurrency-mt-unsafe): never set.
  static std::atomic<int> visits{0};
  if (setting == nullptr || !std::string_view(setting).starts_with(std::format("{}:", step))) return;
  if (setting == std::format("{}:{}", step, ++visits)) (void)std::raise(SIGKILL);
}

}  // namespace headrace
