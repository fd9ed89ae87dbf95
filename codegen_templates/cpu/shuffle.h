/// Permuting and joining lanes, for vectors of any length.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

template <auto kPick, class V, int... kIds>
JUTE_INLINE Vector<Element<V>, sizeof...(kIds)> shuffle(V a, V b, Sequence<int, kIds...> /*ids*/) {
  return __builtin_shufflevector(a, b, kPick(kIds)...);
}

/// Lane i of the result is lane kPick(i) of `a` followed by `b`.
template <auto kPick, class V>
JUTE_INLINE V shuffle(V a, V b) {
  return shuffle<kPick>(a, b, Count<kLanesOf<V>>{});
}

template <class T, int N>
JUTE_INLINE Vector<T, 2 * N> join(Vector<T, N> low, Vector<T, N> high) {
  return shuffle<[](int lane) { return lane; }>(low, high, Count<2 * N>{});
}

}  // namespace jute::kernel
