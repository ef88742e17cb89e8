#pragma once

#include <string>

#include "engine/answer.h"
#include "engine/duckdb/connection.h"

namespace headrace::duckdb {

// Runs one statement that a user typed, and refuses anything that does not merely read.
// Requires: a connection of its own, on which public names resolve and no transaction is open.
void answer(Connection& connection, const std::string& sql, CellEncoding encoding, AnswerSink& sink);

}  // namespace headrace::duckdb
