#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "plan/plan.h"

namespace headrace::plan {

// How to tell, from a relation's columns alone, which of its rows derive from one key of some table.
struct Lineage {
  // For each part of the key, the places of the columns that hold its value in those rows.
  using Marks = std::vector<std::set<std::size_t>>;

  std::set<Marks> paths;  // One for each way in which the key's row gets here.
  bool untraced = false;  // It also gets here with no mark.
  bool mixed = false;     // It counts in rows that belong to other keys too.
};

// `inputs` has the relations that the key reaches. Requires: the plan is normalized.
[[nodiscard]] Lineage lineage_of(const Plan& plan, const std::map<RelationName, Lineage>& inputs);

}  // namespace headrace::plan
