#pragma once

#include <memory>

#include "capture/source.h"

namespace headrace::debezium {

[[nodiscard]] std::unique_ptr<Source> open(const SourceSettings& settings, const SourceOptions& options);

}  // namespace headrace::debezium
