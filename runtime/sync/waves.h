/// Cuts the pending graph at its opaque nodes. Everything here needs the graph's lock.
#pragma once

#include <span>
#include <vector>

#include "runtime/graph/node.h"

namespace jute {

/// One Program, and then the opaque nodes that were waiting for it.
struct Wave {
  /// The operands of `calls`, and the values that later waves would otherwise have to compute again.
  RetainedNodes stored;
  RetainedNodes calls;
  /// Activations [N, C, ...] that lie between convolutions, and in step with them the copies [N, ..., C] that are
  /// stored in their place. A Program stores only in row-major order, which would cost two transposes each.
  RetainedNodes activations, channels_last;

  /// Once `stored` is computed, makes each activation a view of its copy.
  void adopt_copies() const;
};

/// What must run before one Program can compute `wanted`. Each value is computed in the first wave that can, so the
/// work between two opaque nodes stays together, and all the waves take time linear in the graph.
std::vector<Wave> waves_before(std::span<Node* const> wanted);

}  // namespace jute
