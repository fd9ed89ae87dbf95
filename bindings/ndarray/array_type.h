/// The Python type of arrays. Its operators are slots, which Python calls with no lookup and no parsing of arguments.
#pragma once

#include "bindings/ndarray/elementwise.h"

namespace jute::numpy {

/// Makes the type, and sets `array_type`.
nb::object make_array_type();

/// Makes the operator whose ufunc has the name of `function`'s, if there is one, call `function`.
void offer_as_operator(Elementwise& function);

}  // namespace jute::numpy
