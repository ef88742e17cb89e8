#pragma once

#include <memory>

#include "capture/source.h"

namespace headrace::postgres {

[[nodiscard]] std::unique_ptr<Source> open_log_source(const SourceSettings& settings,
                                                      const SourceOptions& options);
[[nodiscard]] std::unique_ptr<Source> open_snapshot_source(const SourceSettings& settings,
                                                           const SourceOptions& options);
[[nodiscard]] std::unique_ptr<Source> open_standby_source(const SourceSettings& settings,
                                                          const SourceOptions& options);

}  // namespace headrace::postgres
