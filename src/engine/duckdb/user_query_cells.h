#pragma once

#include <string>

#include "change/type.h"
#include "engine/answer.h"

namespace headrace::duckdb {

// An expression that prints `value` as VARCHAR, and is NULL where `value` is. DuckDB's own to_json will
// not do: it rounds nested decimals, writes a bare NaN, and has no ISO 8601.
[[nodiscard]] std::string cell_sql(const std::string& value, const Type& type, CellEncoding encoding);

}  // namespace headrace::duckdb
