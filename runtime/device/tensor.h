/// Computed values as an opaque node sees them: plain memory, with no graph.
#pragma once

#include "jit/ir/dtype.h"
#include "jit/ir/shape.h"
#include "jit/ir/sizes.h"  // IWYU pragma: export, for `bytes_of` a Tensor.

namespace jute {

struct TensorType {
  Dtype dtype;
  Shape shape;
};

/// Dense, row-major elements. `data` is valid only during the call that is given the Tensor.
struct Tensor {
  Dtype dtype;
  Shape shape;
  void* data;

  template <class Element>
  Element* as() const {
    return static_cast<Element*>(data);
  }
};

}  // namespace jute
