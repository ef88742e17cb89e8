#pragma once

#include <memory>
#include <vector>

#include "capture/postgres/catalog_probe.h"
#include "capture/postgres/server.h"
#include "capture/source.h"

namespace headrace::postgres {

// See Source::follow.
[[nodiscard]] std::unique_ptr<Log> open_log(std::shared_ptr<Server> server,
                                            std::shared_ptr<CatalogProbe> probe,
                                            std::vector<FollowedTable> tables, const Position& from);

}  // namespace headrace::postgres
