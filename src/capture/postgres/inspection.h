#pragma once

#include "capture/postgres/server.h"
#include "capture/source.h"

namespace headrace::postgres {

[[nodiscard]] Inspection inspect_source(const Server& server, Connection& connection);

}  // namespace headrace::postgres
