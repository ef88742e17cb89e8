#pragma once

#include <string>

#include "plan/plan.h"

// Plans as DuckDB's SQL.
namespace headrace::duckdb {

inline constexpr const char* kWarehouseCatalog = "_headrace_warehouse";
inline constexpr const char* kInternalSchema = "_headrace";
inline constexpr const char* kScratchCatalog = "memory";

// A stored view must not name its catalog: other clients call the file something else.
enum class Qualify : unsigned char { kFully, kWithinWarehouse };

[[nodiscard]] std::string print_table(const plan::TableName& table, Qualify qualify = Qualify::kFully);

// The result's columns are c0, c1, ..., with exactly the fields' types. With no field there is a filler.
[[nodiscard]] std::string print_select(const plan::Plan& plan, Qualify qualify = Qualify::kFully);

[[nodiscard]] std::string print_delete(const plan::Plan& scan, const plan::Plan& probe,
                                       const plan::Exprs& conditions);

// "c0", "c1", ...
[[nodiscard]] std::string column_name(std::size_t place);

}  // namespace headrace::duckdb
