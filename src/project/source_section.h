#pragma once

#include <filesystem>

#include "project/project.h"
#include "project/section.h"

namespace headrace {

// Reads one [sources.NAME]. Paths are relative to `folder`.
[[nodiscard]] SourceSettings read_source(const Section& section, const std::filesystem::path& folder,
                                         Purpose purpose);

}  // namespace headrace
