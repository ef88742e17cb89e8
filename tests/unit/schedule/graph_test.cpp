#include "schedule/graph.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

namespace headrace {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

TEST(Graph, NamesOnlyTheMembersOfACycle) {
  EXPECT_THAT(find_cycle({{1}, {2}, {0}}), ElementsAre(0, 1, 2));
  EXPECT_THAT(find_cycle({{1}, {2}, {1}}), ElementsAre(1, 2));
  EXPECT_THAT(find_cycle({{}, {1}}), ElementsAre(1));
  EXPECT_THAT(find_cycle({{1, 2}, {3}, {3}, {}}), IsEmpty());
}

TEST(Graph, OrdersAChainTooLongForRecursion) {
  Graph chain(500'000);
  for (std::size_t node = 0; node + 1 < chain.size(); ++node) chain[node] = {node + 1};
  const auto order = parents_first(chain);
  EXPECT_EQ(order.size(), chain.size());
  EXPECT_TRUE(std::ranges::is_sorted(order, std::greater()));
}

// A graph has no cycle if taking away nodes without parents leaves nothing.
bool peels_away(Graph parents) {
  for (std::size_t round = 0; round < parents.size(); ++round) {
    for (auto& edges : parents) {
      std::erase_if(edges, [&](std::size_t parent) { return parents[parent].empty(); });
    }
  }
  return std::ranges::all_of(parents, [](const auto& edges) { return edges.empty(); });
}

TEST(Graph, AgreesWithPeelingOnRandomGraphs) {
  int cyclic = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Graph parents(1 + random() % 9);
    for (auto edges = random() % (parents.size() + 2); edges > 0; --edges) {
      parents[random() % parents.size()].push_back(random() % parents.size());
    }
    const auto cycle = find_cycle(parents);
    ASSERT_EQ(cycle.empty(), peels_away(parents));
    for (std::size_t i = 0; i < cycle.size(); ++i) {
      ASSERT_THAT(parents[cycle[i]], testing::Contains(cycle[(i + 1) % cycle.size()]));
    }
    if (!cycle.empty()) {
      ++cyclic;
      continue;
    }
    const auto order = parents_first(parents);
    ASSERT_EQ(order.size(), parents.size());
    for (std::size_t node = 0; node < parents.size(); ++node) {
      for (const auto parent : parents[node])
        ASSERT_LT(std::ranges::find(order, parent), std::ranges::find(order, node));
    }
  }
  EXPECT_GT(cyclic, 500);
  EXPECT_LT(cyclic, 2500);
}

}  // namespace
}  // namespace headrace
