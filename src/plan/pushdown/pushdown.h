#pragma once

#include <map>
#include <vector>

#include "plan/plan.h"

namespace headrace::plan {

struct SourceTable {
  std::string source;
  Table table;
};

// Hands each largest part of a normalized plan that one source can evaluate to that source, and reads the
// pull of its result instead. Adds those to `pulls`.
[[nodiscard]] Plan push_down(const Plan& plan, const std::map<RelationName, SourceTable>& hollow,
                             std::vector<SourceTable>& pulls);

}  // namespace headrace::plan
