#pragma once

#include <filesystem>
#include <vector>

#include "project/project.h"

namespace headrace {

// Every SQL file under the project's models/, by name, with default settings.
[[nodiscard]] std::vector<ModelSettings> read_model_files(const std::filesystem::path& folder,
                                                          std::vector<Problem>& problems);

}  // namespace headrace
