#pragma once

#include <functional>
#include <optional>
#include <string>

#include "plan/plan.h"

namespace headrace::plan {

// Prints, in PostgreSQL's dialect, the plans that mean exactly the same there as in the models' dialect.

// What to select from for a relation. Nothing if PostgreSQL does not have it.
using RemoteNames = std::function<std::optional<std::string>(const RelationName&)>;
using RemoteColumns = std::function<std::string(const RelationName&, std::size_t column)>;

// Its columns are c0, c1 and so on. Nothing if any part could mean something else.
[[nodiscard]] std::optional<std::string> postgres_select(const Plan& plan, const RemoteNames& relation,
                                                         const RemoteColumns& column);
[[nodiscard]] bool is_portable(const Expr& value);

}  // namespace headrace::plan
