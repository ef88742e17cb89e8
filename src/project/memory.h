#pragma once

#include <cstddef>
#include <filesystem>

namespace headrace {

// The machine's memory, or the lowest limit on this process's control groups if that is less.
// `root` is where to find proc/ and sys/.
[[nodiscard]] std::size_t usable_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace headrace
