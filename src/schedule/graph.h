#pragma once

#include <cstddef>
#include <vector>

namespace headrace {

// For each node, the nodes that it reads.
using Graph = std::vector<std::vector<std::size_t>>;

// The members of one cycle, each reading the next; empty if there is none.
[[nodiscard]] std::vector<std::size_t> find_cycle(const Graph& parents);

// Every node after its parents. Requires: no cycle.
[[nodiscard]] std::vector<std::size_t> parents_first(const Graph& parents);

}  // namespace headrace
