#pragma once

#include <map>
#include <string>

#include "pipeline/pipeline.h"

namespace headrace {

// Refuses, before anything is created or changed, a run that could only fail or that would lose history.
// Returns what it found on the sources that could be reached.
[[nodiscard]] std::map<std::string, Inspection> preflight(Plant& plant, const RunOptions& options);

}  // namespace headrace
