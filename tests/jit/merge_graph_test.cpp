#include "jit/passes/fusion/merge_graph.h"

#include <random>

#include "tests/catch.h"

namespace jute::jit {
namespace {

TEST_CASE("a merge that would close a cycle is refused", "[passes]") {
  MergeGraph graph({{}, {0}, {0, 1}});
  CHECK_FALSE(graph.merge(0, 2));
  CHECK(graph.merge(0, 1));
  CHECK(graph.merge(0, 2));
  CHECK(graph.members(0) == std::vector{0, 1, 2});
}

TEST_CASE("groups stay in an order that respects every edge", "[passes]") {
  std::mt19937 random(2);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  constexpr int kNodes = 60;
  const auto below = [&](int bound) { return static_cast<int>(random() % bound); };
  std::vector<std::vector<int>> predecessors(kNodes);
  for (int node = 1; node < kNodes; ++node) predecessors[node] = {below(node), below(node)};
  MergeGraph graph(predecessors);

  int merges = 0;
  for (int attempt = 0; attempt < 200; ++attempt) {
    const int a = graph.group_of(below(kNodes));
    const int b = graph.group_of(below(kNodes));
    if (a == b || !graph.merge(a, b)) continue;
    ++merges;
    std::vector<bool> has_run(kNodes);
    bool is_ordered = true;
    for (const int group : graph.groups_in_order()) {
      for (const int node : graph.members(group)) {
        for (const int predecessor : predecessors[node]) is_ordered &= has_run[predecessor];
        has_run[node] = true;
      }
    }
    REQUIRE(is_ordered);
  }
  CHECK(merges > 20);
}

}  // namespace
}  // namespace jute::jit
