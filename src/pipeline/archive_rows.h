#pragma once

#include <stop_token>

#include "capture/source.h"
#include "engine/engine.h"
#include "store/catalog.h"

namespace headrace {

// The rows that a table's events leave. Requires: the archive has them all. Throws TableError.
[[nodiscard]] plan::Plan replayed_rows(Session& session, Archive& archive, const Table& table,
                                       const std::stop_token& stop);

// The staged rows in the table's present columns, which are matched by name.
[[nodiscard]] plan::Plan carried_rows(const TableCopy& staged, const Table& table);

}  // namespace headrace
