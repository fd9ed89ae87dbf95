/// The operators of ops/ that the Python half of `jute.numpy` composes its functions from. Arguments come checked and
/// promoted, and axes are not negative.
#pragma once

#include "bindings/ndarray/array.h"

namespace jute::numpy {

void bind_operators(nb::module_& module);

}  // namespace jute::numpy
