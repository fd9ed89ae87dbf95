/// The reduction across a vector's lanes.
#pragma once

#include "codegen_templates/cpu/shuffle.h"

namespace jute::kernel {

/// Combines all lanes of `v` into lane 0, in a fixed tree order. `combine` takes vectors.
template <class V, class Combine, int kDistance = kLanesOf<V> / 2>
JUTE_INLINE V reduce_lanes(V v, Combine combine) {
  v = combine(v, shuffle<[](int lane) { return lane ^ kDistance; }>(v, v));
  if constexpr (kDistance > 1) v = reduce_lanes<V, Combine, kDistance / 2>(v, combine);
  return v;
}

}  // namespace jute::kernel
