/// The functions that are library calls for every dtype.
#pragma once

#include "codegen_templates/cpu/call.h"

#define JUTE_UNARY_ROUTINES(name) JUTE_UNARY_ROUTINE(name, f32) JUTE_UNARY_ROUTINE(name, f64)

namespace jute::kernel {

JUTE_UNARY_ROUTINES(asin)
JUTE_UNARY_ROUTINES(acos)
JUTE_UNARY_ROUTINES(sinh)
JUTE_UNARY_ROUTINES(cosh)
JUTE_UNARY_ROUTINES(asinh)
JUTE_UNARY_ROUTINES(acosh)
JUTE_UNARY_ROUTINES(atanh)
JUTE_UNARY_ROUTINES(erfc)
JUTE_UNARY_ROUTINES(cbrt)
JUTE_UNARY_ROUTINES(lgamma)

}  // namespace jute::kernel
