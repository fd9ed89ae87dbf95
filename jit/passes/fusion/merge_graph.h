/// Merges the nodes of an acyclic graph without making a cycle.
#pragma once

#include <optional>
#include <vector>

namespace jute::jit {

/// An acyclic graph whose nodes are merged into groups, which stay in a topological order.
///
/// The order is kept up at each merge, so the search for a cycle looks only between the two groups (Pearce and Kelly's
/// method). The search gives up when it grows long, which keeps planning near linear.
class MergeGraph {
 public:
  /// Every node's predecessors have lower numbers.
  explicit MergeGraph(std::vector<std::vector<int>> predecessors);

  const std::vector<int>& predecessors(int node) const { return predecessors_[node]; }
  const std::vector<int>& successors(int node) const { return successors_[node]; }

  /// A group is identified by the number of one of its nodes.
  int group_of(int node) const { return group_of_[node]; }
  /// The group's nodes, in rising order.
  const std::vector<int>& members(int group) const { return members_[group]; }

  /// Moves the nodes of group `source` into group `target`. Returns false, and changes nothing, if a path between the
  /// two may pass through a third group.
  bool merge(int target, int source);

  std::vector<int> groups_in_order() const;

 private:
  std::optional<std::vector<int>> between(int from, int to, const std::vector<std::vector<int>>& edges) const;

  std::vector<std::vector<int>> predecessors_, successors_, members_;
  std::vector<int> group_of_, position_;
};

}  // namespace jute::jit
