#include "schedule/graph.h"

#include <algorithm>
#include <cstdint>

namespace headrace {
namespace {

struct Search {
  std::vector<std::size_t> finished;  // Each node after its parents.
  std::vector<std::size_t> cycle;
};

// Depth first from every node, up to the first cycle. The stack is explicit, so no chain is too long.
Search search(const Graph& parents) {
  enum class Mark : std::uint8_t { kUnseen, kOnPath, kFinished };
  std::vector<Mark> marks(parents.size(), Mark::kUnseen);
  std::vector<std::size_t> edges_taken(parents.size());
  std::vector<std::size_t> path;
  Search result;
  const auto enter = [&](std::size_t node) {
    if (marks.at(node) != Mark::kUnseen) return;
    marks[node] = Mark::kOnPath;
    path.push_back(node);
  };
  for (std::size_t start = 0; start < parents.size(); ++start) {
    enter(start);
    while (!path.empty()) {
      const std::size_t node = path.back();
      if (edges_taken[node] == parents[node].size()) {
        marks[node] = Mark::kFinished;
        result.finished.push_back(node);
        path.pop_back();
        continue;
      }
      const std::size_t parent = parents[node][edges_taken[node]++];
      if (marks.at(parent) == Mark::kOnPath) {
        result.cycle.assign(std::ranges::find(path, parent), path.end());
        return result;
      }
      enter(parent);
    }
  }
  return result;
}

}  // namespace

std::vector<std::size_t> find_cycle(const Graph& parents) { return search(parents).cycle; }

std::vector<std::size_t> parents_first(const Graph& parents) { return search(parents).finished; }

}  // namespace headrace
