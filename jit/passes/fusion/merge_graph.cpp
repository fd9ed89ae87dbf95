#include "jit/passes/fusion/merge_graph.h"

#include <algorithm>
#include <utility>

namespace jute::jit {
namespace {

constexpr int kMostEdgesSearched = 1024;

}  // namespace

MergeGraph::MergeGraph(std::vector<std::vector<int>> predecessors)
    : predecessors_(std::move(predecessors)), successors_(predecessors_.size()) {
  for (int node = 0; node < std::ssize(predecessors_); ++node) {
    for (const int predecessor : predecessors_[node]) successors_[predecessor].push_back(node);
    members_.push_back({node});
    group_of_.push_back(node);
    position_.push_back(node);
  }
}

/// Returns the groups that `edges` lead to from `from` without passing the position of `to`, in order. Returns nullopt
/// if one of them leads on to `to`, or if the search grows too long.
std::optional<std::vector<int>> MergeGraph::between(int from, int to,
                                                    const std::vector<std::vector<int>>& edges) const {
  const auto [low, high] = std::minmax(position_[from], position_[to]);
  std::vector<int> reached{from};
  int searched = 0;
  for (std::size_t next = 0; next < reached.size(); ++next) {
    for (const int member : members_[reached[next]]) {
      for (const int neighbour : edges[member]) {
        const int group = group_of_[neighbour];
        if (++searched > kMostEdgesSearched || (group == to && next > 0)) return std::nullopt;
        if (position_[group] > low && position_[group] < high && std::ranges::count(reached, group) == 0) {
          reached.push_back(group);
        }
      }
    }
  }
  reached.erase(reached.begin());
  std::ranges::sort(reached, {}, [this](int group) { return position_[group]; });
  return reached;
}

bool MergeGraph::merge(int target, int source) {
  const auto [early, late] =
      position_[target] < position_[source] ? std::pair(target, source) : std::pair(source, target);
  const auto after = between(early, late, successors_);
  const auto before = after ? between(late, early, predecessors_) : std::nullopt;
  if (!after || !before) return false;

  // The groups concerned swap positions: first those that the pair reads, then the pair, then those that read it.
  std::vector<int> order = *before;
  order.insert(order.end(), {target, source});
  order.insert(order.end(), after->begin(), after->end());
  std::vector<int> positions;
  positions.reserve(order.size());
  for (const int group : order) positions.push_back(position_[group]);
  std::ranges::sort(positions);
  for (std::size_t rank = 0; rank < order.size(); ++rank) position_[order[rank]] = positions[rank];

  for (const int member : members_[source]) group_of_[member] = target;
  members_[target].insert(members_[target].end(), members_[source].begin(), members_[source].end());
  std::ranges::sort(members_[target]);
  members_[source].clear();
  return true;
}

std::vector<int> MergeGraph::groups_in_order() const {
  std::vector<int> groups;
  for (int group = 0; group < std::ssize(members_); ++group) {
    if (!members_[group].empty()) groups.push_back(group);
  }
  std::ranges::sort(groups, {}, [this](int group) { return position_[group]; });
  return groups;
}

}  // namespace jute::jit
