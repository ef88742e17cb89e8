#include "pipeline/room.h"

#include <cstdint>
#include <format>

#include "engine/engine.h"

namespace headrace {
namespace {

namespace fs = std::filesystem;

std::uintmax_t size_of(const fs::path& file) {
  std::error_code absent;
  const std::uintmax_t size = fs::file_size(file, absent);
  return absent ? 0 : size;
}

}  // namespace

void require_room_for_copy(const fs::path& file, const fs::path& folder) {
  std::uintmax_t needed = size_of(file);
  for (const char* suffix : kLogSuffixes) needed += size_of(file.string() + suffix);
  std::error_code unknown;
  const std::uintmax_t room = fs::space(folder, unknown).available;
  if (unknown || room >= needed) return;
  const auto megabytes = [](std::uintmax_t bytes) { return static_cast<double>(bytes) / 1e6; };
  throw Error({.what = "cannot copy " + file.string(),
               .cause = std::format("that may take {:.1f} MB in {}, which has {:.1f} MB free",
                                    megabytes(needed), folder.string(), megabytes(room)),
               .fix = "free some disk space, and try again"});
}

}  // namespace headrace
