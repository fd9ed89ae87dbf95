/// `x[key]` and `x[key] = value`. Basic subscripts are handled here, and the others by jute/numpy/_indexing.py.
#pragma once

#include "bindings/ndarray/array.h"

namespace jute::numpy {

nb::object get_item(nb::handle self, nb::handle key);
void set_item(nb::handle self, nb::handle key, nb::handle value);

/// Raises NumPy's error if `array` is read-only. Returns whether the write must go to its memory, because an ndarray
/// shares that.
bool must_write_in_memory(Array& array);

}  // namespace jute::numpy
