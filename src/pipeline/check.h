#pragma once

#include "pipeline/reports.h"
#include "project/project.h"

namespace headrace {

// Inspects the sources and plans the models. Changes nothing, and does not open the warehouse.
[[nodiscard]] CheckReport check_project(const Project& project);

}  // namespace headrace
