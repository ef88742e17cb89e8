#pragma once

#include <filesystem>
#include <stop_token>

#include "engine/duckdb/connection.h"

namespace headrace::duckdb {

// Engine::copy. The spill folder is the one place where the locked instance may still make files.
[[nodiscard]] std::filesystem::path copy_warehouse(Instance& instance,
                                                   const std::filesystem::path& spill_folder,
                                                   const std::stop_token& stop);

}  // namespace headrace::duckdb
