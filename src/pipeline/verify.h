#pragma once

#include "pipeline/pipeline.h"

namespace headrace {

// The tables and models that `names` mean; all of them if there is no name. Throws at an unknown one.
[[nodiscard]] std::vector<RelationName> resolve_names(const Catalog& catalog,
                                                      const std::vector<std::string>& names);

// Requires: the pipeline runs and has caught up; no other call overlaps.
[[nodiscard]] std::vector<Comparison> verify_relations(Plant& plant, const std::vector<RelationName>& names,
                                                       const std::stop_token& stop);

}  // namespace headrace
