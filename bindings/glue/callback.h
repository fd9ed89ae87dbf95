/// Python functions as the work of opaque nodes.
#pragma once

#include <span>

#include "bindings/glue/handle.h"
#include "runtime/graph/opaque.h"

namespace jute::python {

/// Calls `function(inputs, outputs)` with two lists of ndarrays, and takes the outputs' elements afterwards. The arrays
/// are copies, so the function may keep them. The caller holds the GIL, and no tensor is bfloat16.
///
/// What the function raises is thrown in a form that can be stored, and raised again any number of times.
void call_with_arrays(nb::handle function, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

}  // namespace jute::python
