/// Lets an opaque node run a Python function.
#pragma once

#include <memory>
#include <span>

#include "bindings/glue/handle.h"
#include "runtime/device/tensor.h"

namespace jute::python {

/// A reference to `object` that any thread may copy and drop, even after the interpreter has ended.
std::shared_ptr<PyObject> shared_reference(nb::handle object);

/// Calls `function(inputs, outputs)` with two lists of ndarrays, then copies the output arrays into `outputs`. The
/// arrays are copies, so the function may keep them. The caller must hold the GIL, and no tensor may be bfloat16.
///
/// If the function raises, this throws an exception that a failed node can store and raise any number of times.
void call_with_arrays(nb::handle function, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

/// Tells nanobind to raise what `call_with_arrays` throws as the original exception. The module calls it once.
void register_callback_errors();

}  // namespace jute::python
