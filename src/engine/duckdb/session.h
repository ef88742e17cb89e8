#pragma once

#include <memory>

#include "engine/duckdb/connection.h"
#include "engine/duckdb/scratch.h"
#include "engine/engine.h"

namespace headrace::duckdb {

[[nodiscard]] std::unique_ptr<Session> make_session(Instance& instance, ScratchNames& scratch);

// Drops the large scratch tables that no plan reads.
void drop_garbage(Connection& connection, ScratchNames& scratch);

}  // namespace headrace::duckdb
