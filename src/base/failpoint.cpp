#include "base/failpoint.h"

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <format>

namespace headrace {

void failpoint(std::string_view step) {
  static const char* const setting =
      std::getenv("HEADRACE_KILL_AT");  // NOLINT(concurrency-mt-unsafe): never set.
  static std::atomic<int> visits{0};
  if (setting == nullptr || !std::string_view(setting).starts_with(std::format("{}:", step))) return;
  if (setting == std::format("{}:{}", step, ++visits)) (void)std::raise(SIGKILL);
}

}  // namespace headrace
