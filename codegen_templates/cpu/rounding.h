/// floor, ceil and round of vectors.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

template <class V>
JUTE_INLINE V floor(V x) {
  return __builtin_elementwise_floor(x);
}

template <class V>
JUTE_INLINE V ceil(V x) {
  return __builtin_elementwise_ceil(x);
}

/// Ties round away from zero.
template <class V>
JUTE_INLINE V round(V x) {
  return __builtin_elementwise_round(x);
}

}  // namespace jute::kernel
