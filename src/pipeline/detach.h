#pragma once

#include <string>
#include <vector>

#include "project/project.h"

namespace headrace {

// Removes what the project created on a source, and names each thing removed. What the warehouse has from
// it stays readable, as stale. Works with the warehouse lost. Requires: no `run` is going.
[[nodiscard]] std::vector<std::string> detach_source(const Project& project, const std::string& source);

struct Plant;

// Drops the tables of detached sources that have left the project, unless a model still reads them.
void forget_detached_sources(Plant& plant);

}  // namespace headrace
