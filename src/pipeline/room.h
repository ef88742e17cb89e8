#pragma once

#include <filesystem>

namespace headrace {

// Throws unless `folder` has as much free space as the warehouse or backup `file` takes. A copy that filled
// the disk would end `run` as well.
void require_room_for_copy(const std::filesystem::path& file, const std::filesystem::path& folder);

}  // namespace headrace
