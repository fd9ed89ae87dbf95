/// Loads and stores of elements that are not consecutive. Offsets and strides count elements.
#pragma once

#include "codegen_templates/cpu/memory.h"
#include "codegen_templates/cpu/shuffle.h"

namespace jute::kernel {

// Lanes are written out by pack expansion. LLVM would take far longer to unroll a loop at each use.
template <class T, class Offsets, int... kIds>
JUTE_INLINE auto gather(const T* p, Offsets offsets, Sequence<int, kIds...> /*ids*/) {
  return Format<T>::decode(Vector<Bits<T>>{static_cast<Bits<T>>(p[offsets[kIds]])...});
}

template <class T, class Offsets>
JUTE_INLINE auto gather(const T* p, Offsets offsets) {
  return gather(p, offsets, Count<kLanes>{});
}

/// Dead lanes give 0, and their offsets may be anything.
template <class T, class Offsets>
JUTE_INLINE auto gather(const T* p, Offsets offsets, Bool live) {
  using Value = decltype(load(p));
  const u32 bits = lane_bits(live);
  if (bits == 0) return Value{};
  // Dead lanes read a live lane's element again, which takes no branch for each lane.
  const Offsets safe = select(live, offsets, Offsets(offsets[__builtin_ctz(bits)]));
  return select(live, gather(p, safe), Value{});
}

template <class T, int... kIds>
JUTE_INLINE auto load_strided(const T* p, Int stride, Sequence<int, kIds...> /*ids*/) {
  return Format<T>::decode(Vector<Bits<T>>{static_cast<Bits<T>>(p[kIds * stride])...});
}

template <class T>
JUTE_INLINE auto load_strided(const T* p, Int stride) {
  return load_strided(p, stride, Count<kLanes>{});
}

template <class T>
JUTE_INLINE auto load_strided(const T* p, Int stride, Bool live) {
  return gather(p, lane_ids<I64>() * stride, live);
}

/// Loads every kStride-th element, by shuffling whole vectors from the kPiece-th on. The last vector is moved back to
/// end at the last element wanted, so nothing past that is read.
template <int kStride, int kPiece = 0, class T>
JUTE_INLINE Vector<T> deinterleave(const T* p, Vector<T> picked = {}) {
  constexpr int kStart = (kPiece * kLanes) - (kPiece + 1 == kStride ? kStride - 1 : 0);
  constexpr auto kPick = [](int lane) {
    const int position = (lane * kStride) - kStart;
    return position >= 0 && position < kLanes ? kLanes + position : lane;
  };
  picked = shuffle<kPick>(picked, read<Vector<T>>(p + kStart));
  if constexpr (kPiece + 1 < kStride) picked = deinterleave<kStride, kPiece + 1>(p, picked);
  return picked;
}

/// The same, touching only the elements of live lanes.
template <int kStride, int kPiece = 0, class T>
JUTE_INLINE Vector<T> deinterleave_live(const T* p, Bool live, Vector<T> picked = {}) {
  constexpr int kStart = kPiece * kLanes;
  constexpr auto kSpread = [](int lane) { return (kStart + lane) % kStride == 0 ? (kStart + lane) / kStride : kLanes; };
  constexpr auto kPick = [](int lane) {
    return lane * kStride / kLanes == kPiece ? kLanes + (lane * kStride) - kStart : lane;
  };
  picked = shuffle<kPick>(picked, read_live(p + kStart, shuffle<kSpread>(live, Bool{})));
  if constexpr (kPiece + 1 < kStride) picked = deinterleave_live<kStride, kPiece + 1>(p, live, picked);
  return picked;
}

template <class V>
JUTE_INLINE V reversed(V v) {
  return shuffle<[](int lane) { return kLanes - 1 - lane; }>(v, v);
}

// These overloads are chosen, and cost compile time, only where the stride is a constant expression.
template <class T>
JUTE_INLINE auto load_strided(const T* p, Int stride) __attribute__((enable_if(stride == -1, ""))) {
  return reversed(load(p - (kLanes - 1)));
}

template <class T>
JUTE_INLINE auto load_strided(const T* p, Int stride, Bool live) __attribute__((enable_if(stride == -1, ""))) {
  return reversed(load(p - (kLanes - 1), reversed(live)));
}

#define JUTE_SHORT_STRIDE(length)                                                                            \
  template <class T>                                                                                         \
  JUTE_INLINE auto load_strided(const T* p, Int stride) __attribute__((enable_if(stride == (length), ""))) { \
    return Format<T>::decode(deinterleave<length>(reinterpret_cast<const Bits<T>*>(p)));                     \
  }                                                                                                          \
  template <class T>                                                                                         \
  JUTE_INLINE auto load_strided(const T* p, Int stride, Bool live)                                           \
      __attribute__((enable_if(stride == (length), ""))) {                                                   \
    return Format<T>::decode(deinterleave_live<length>(reinterpret_cast<const Bits<T>*>(p), live));          \
  }

JUTE_SHORT_STRIDE(2)
JUTE_SHORT_STRIDE(3)
JUTE_SHORT_STRIDE(4)

/// The components of kLanes points, such as their x, y and z, which are interleaved when stored.
template <class V, int kCount>
struct Components {
  V vectors[kCount];

  /// Returns the kPiece-th vector of the interleaved points.
  template <int kPiece, int kComponent = 1>
  JUTE_INLINE V piece(V picked) const {
    constexpr auto kPick = [](int lane) {
      const int position = (kPiece * kLanes) + lane;
      if (position % kCount == kComponent) return kLanes + (position / kCount);
      return kComponent == 1 ? position / kCount : lane;
    };
    picked = shuffle<kPick>(picked, vectors[kComponent]);
    if constexpr (kComponent + 1 < kCount) picked = piece<kPiece, kComponent + 1>(picked);
    return picked;
  }

  /// Stores all points. They bypass the caches if `bypass_cache` is not 0.
  template <int kPiece = 0, class T>
  JUTE_INLINE void store_points(T* p, Int bypass_cache) const {
    store(p + (kPiece * kLanes), piece<kPiece>(vectors[0]), bypass_cache);
    if constexpr (kPiece + 1 < kCount) store_points<kPiece + 1>(p, bypass_cache);
  }

  /// Stores the first `count` points. The count may exceed kLanes.
  template <int kPiece = 0, class T>
  JUTE_INLINE void store_first_points(T* p, Int count) const {
    store_first(p + (kPiece * kLanes), piece<kPiece>(vectors[0]), max((count * kCount) - (kPiece * kLanes), 0));
    if constexpr (kPiece + 1 < kCount) store_first_points<kPiece + 1>(p, count);
  }
};

template <class T, int... kIds>
JUTE_INLINE void write_strided(T* p, Int stride, Vector<Bits<T>> bits, Sequence<int, kIds...> /*ids*/) {
  ((p[kIds * stride] = static_cast<T>(bits[kIds])), ...);
}

template <class T, class V>
JUTE_INLINE void store_strided(T* p, Int stride, V v) {
  write_strided(p, stride, Format<T>::encode(v), Count<kLanes>{});
}

template <class T, class V>
JUTE_INLINE void store_strided(T* p, Int stride, V v, Bool live) {
  T elements[kLanes];
  store(elements, v);
  for (u32 bits = lane_bits(live); bits != 0; bits &= bits - 1) {
    const int lane = __builtin_ctz(bits);
    p[lane * stride] = elements[lane];
  }
}

/// p[offset] = combine(p[offset], value) for each live lane in turn, so offsets may repeat. `combine` takes vectors.
template <class T, class Offsets, class V, class Combine>
JUTE_INLINE void scatter(T* p, Offsets offsets, V v, Bool live, Combine combine) {
  Element<Offsets> lane_offsets[kLanes];
  Element<V> values[kLanes];
  write(lane_offsets, offsets);
  write(values, v);
  for (u32 bits = lane_bits(live); bits != 0; bits &= bits - 1) {
    const int lane = __builtin_ctz(bits);
    T* element = p + lane_offsets[lane];
    store_one(element, combine(load_one(element), V(values[lane])));
  }
}

}  // namespace jute::kernel
