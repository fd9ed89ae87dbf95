/// Lets `jt.capture` take and give the arrays of `jute.numpy`.
#pragma once

#include "bindings/glue/tensor_kind.h"

namespace jute::numpy {

/// An array's cell is its Buffer's Var, and its description is its view.
const python::TensorKind& array_kind();

}  // namespace jute::numpy
