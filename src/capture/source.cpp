#include "capture/source.h"

#include <utility>

#include "capture/debezium/source.h"
#include "capture/files/source.h"
#include "capture/postgres/source.h"
#include "capture/sqlite/source.h"

namespace headrace {

void throw_if_stopped(const std::stop_token& stop) {
  if (stop.stop_requested())
    throw Error({.what = "stopped reading the source", .cause = "asked to stop", .retry = Retry::kLater});
}

TableFault changed_outside_log(const RelationName& table, std::string cause) {
  return {.problem = {.what = table.text() + " has to be copied again", .cause = std::move(cause)},
          .needs_copy = true};
}

std::unique_ptr<Source> open_source(const SourceSettings& settings, const SourceOptions& options) {
  switch (settings.capture) {
    case Capture::kLog: return postgres::open_log_source(settings, options);
    case Capture::kStandby: return postgres::open_standby_source(settings, options);
    case Capture::kSnapshot: return postgres::open_snapshot_source(settings, options);
    case Capture::kSqlite: return sqlite::open(settings, options);
    case Capture::kFiles: return files::open(settings, options);
    case Capture::kDebeziumFile:
    case Capture::kKafka: return debezium::open(settings, options);
  }
  std::unreachable();
}

}  // namespace headrace
