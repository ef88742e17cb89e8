#pragma once

#include "capture/postgres/table_reader.h"

namespace headrace::postgres {

// Has the source evaluate a pull's query. Throws TableError.
void evaluate_pull(TableReader& reader, const Table& pull, const RowSink& sink, const std::stop_token& stop);

}  // namespace headrace::postgres
