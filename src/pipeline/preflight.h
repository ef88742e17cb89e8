#pragma once

#include <map>
#include <string>

#include "pipeline/pipeline.h"

namespace headrace {

// Adds a problem for each history and source that `catalog` has and the project lacks.
void guard_what_is_stored(const Project& project, const Catalog& catalog, const RunOptions& options,
                          std::vector<Problem>& problems);

// Refuses, before anything is created or changed, a run that could only fail or that would lose history.
// Returns what it found on the sources that could be reached.
[[nodiscard]] std::map<std::string, Inspection> preflight(Plant& plant, const RunOptions& options);

}  // namespace headrace
