#pragma once

#include <cstddef>
#include <map>
#include <vector>

#include "engine/duckdb/bound_expr.h"

namespace headrace::duckdb {

// For each declared relation, the sets of columns in which no two rows agree.
using DeclaredKeys = std::map<RelationName, std::vector<std::vector<std::size_t>>>;

// Reads what json_serialize_plan gives without optimising. Throws UnknownForm.
[[nodiscard]] plan::Plan read_plan(const Json& root, const std::vector<Column>& columns,
                                   const DeclaredKeys& keys);

}  // namespace headrace::duckdb
