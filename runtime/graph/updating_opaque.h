/// Opaque work that may write into its inputs.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/graph/opaque.h"

namespace jute {

/// Values are immutable, so each input that the work may write into has an output for its later value.
class UpdatingOpaque : public Opaque {
 public:
  struct Update {
    std::size_t input, output;
  };

  /// Returns those that the work, which has just run or failed in `place`, cannot have changed after all. Their outputs
  /// need not have been filled, and do not fail with the others. Needs the graph's lock.
  virtual std::vector<Update> unchanged_inputs(Place place) const = 0;
};

}  // namespace jute
