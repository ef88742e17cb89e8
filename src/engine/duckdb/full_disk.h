#pragma once

#include <string>

namespace headrace::duckdb {

// Throws WriteFailure if that is what DuckDB's message means. It may pass, so no model or table is blamed.
void throw_if_disk_is_full(const std::string& message);

}  // namespace headrace::duckdb
