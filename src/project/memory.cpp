#include "project/memory.h"

#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <string>
#include <vector>

namespace headrace {

std::size_t usable_memory_bytes(const std::filesystem::path& root) {
  auto bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  std::ifstream groups(root / "proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    // ID:CONTROLLERS:PATH, where version 2 names no controller.
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3 || !(fields[1].empty() || fields[1] == "memory")) continue;
    const char* limit_file = fields[1].empty() ? "memory.max" : "memory.limit_in_bytes";
    std::filesystem::path group = root / "sys/fs/cgroup" / fields[1];
    for (const std::string_view step : absl::StrSplit(fields[2], '/')) {
      group /= step;
      if (std::size_t limit = 0; std::ifstream(group / limit_file) >> limit) bytes = std::min(bytes, limit);
    }
  }
  return bytes;
}

}  // namespace headrace
