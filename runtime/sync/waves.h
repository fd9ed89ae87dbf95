/// Prepares the graph for the waves that the planner cuts it into (jit/plan/wave.h). Everything here needs the graph's
/// lock.
#pragma once

#include <span>
#include <vector>

#include "jit/plan/wave.h"
#include "runtime/graph/node.h"

namespace jute {

/// A jit::Wave in terms of the graph's nodes, which it keeps alive.
class Wave {
 public:
  /// `nodes` has the node of each value of the planned Program.
  Wave(const jit::Wave& planned, std::span<Node* const> nodes);

  /// Returns the nodes that the wave's Program must compute.
  std::vector<Node*> results() const { return {results_.begin(), results_.end()}; }
  /// Call this once the results are computed. It makes each value that was stored in another layout a view of its copy,
  /// and runs the opaque nodes.
  void finish() const;

 private:
  /// A stored node is always row-major, so a value in another layout is stored as a transposed copy.
  struct Transposed {
    Node *value, *copy;
    int inner_axis;
  };

  RetainedNodes results_, opaque_, transposed_values_;
  std::vector<Transposed> transposed_;
};

/// Returns the waves that must run before one Program can compute `wanted`.
std::vector<Wave> waves_before(std::span<Node* const> wanted);

}  // namespace jute
