#pragma once

#include <map>
#include <string>

#include "plan/plan.h"

namespace headrace::duckdb {

// How each field is written where an expression stands.
using Scope = std::map<plan::FieldId, std::string>;

[[nodiscard]] std::string print_expr(const plan::Expr& value, const Scope& scope);
[[nodiscard]] std::string print_exprs(const plan::Exprs& values, const Scope& scope);
[[nodiscard]] std::string print_cast(const std::string& value, const Type& type);
[[nodiscard]] std::string print_aggregate(const plan::Call& call, const Scope& scope);
[[nodiscard]] std::string print_window(const plan::Call& call, const plan::Fields& partition,
                                       const Scope& scope);

}  // namespace headrace::duckdb
