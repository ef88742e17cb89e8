#pragma once

#include <nlohmann/json_fwd.hpp>
#include <stdexcept>

#include "plan/plan.h"

// Reads the expressions of DuckDB's serialised bound plans. The format belongs to one DuckDB version.
namespace headrace::duckdb {

using Json = nlohmann::json;

// A form that plans cannot express; the text completes "it uses ...".
class UnknownForm : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A member that the format leaves out when it is empty.
[[nodiscard]] const Json& member(const Json& object, const char* name);

[[nodiscard]] Type read_type(const Json& type);
[[nodiscard]] plan::Expr read_value(const Json& value);
// `columns` are what references by place mean.
[[nodiscard]] plan::Expr read_expr(const Json& expr, const plan::Exprs& columns);
[[nodiscard]] plan::Exprs read_exprs(const Json& list, const plan::Exprs& columns);
[[nodiscard]] plan::Expr read_comparison(const Json& comparison, const plan::Expr& left,
                                         const plan::Expr& right);
[[nodiscard]] plan::Order read_order(const Json& orders, const plan::Exprs& columns);
// An aggregate or a window function, less its partition.
[[nodiscard]] plan::Call read_call(const Json& call, const plan::Exprs& columns);

}  // namespace headrace::duckdb
