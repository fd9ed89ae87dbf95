/// Loads and stores of consecutive elements. half.h adds the 16-bit floats.
#pragma once

#include "codegen_templates/cpu/access.h"

namespace jute::kernel {

/// Converts between the form that elements of type T have in memory, `Bits`, and the vectors that kernels compute with.
template <class T>
struct Format {
  using Bits = T;
  JUTE_INLINE static Vector<T> decode(Vector<T> bits) { return bits; }
  JUTE_INLINE static Vector<T> encode(Vector<T> value) { return value; }
};

template <>
struct Format<b8> {
  using Bits = u8;
  template <class V>
  JUTE_INLINE static Bool decode(V bits) {
    return __builtin_convertvector(bits, I32) != 0;
  }
  JUTE_INLINE static U8 encode(Bool value) { return __builtin_convertvector(value & 1, U8); }
};

template <class T>
using Bits = typename Format<T>::Bits;

/// Returns the values of type To that have the same bits in memory as `v`, which holds values of type From.
template <class To, class From, class V>
JUTE_INLINE auto reinterpret(V v) {
  return Format<To>::decode(bit_cast<Vector<Bits<To>>>(Format<From>::encode(v)));
}

template <class T>
JUTE_INLINE auto load(const T* p) {
  return Format<T>::decode(read<Vector<Bits<T>>>(p));
}

/// Dead lanes give 0 and touch no memory.
template <class T>
JUTE_INLINE auto load(const T* p, Bool live) {
  return Format<T>::decode(read_live(reinterpret_cast<const Bits<T>*>(p), live));
}

/// A masked load for where often no lane is live. A masked load from unmapped memory takes a hundred cycles, so this
/// tests first.
template <class T>
JUTE_INLINE auto load_if_any(const T* p, Bool live) {
  return any(live) ? load(p, live) : decltype(load(p)){};
}

/// Loads one element into every lane.
template <class T>
JUTE_INLINE auto load_one(const T* p) {
  return Format<T>::decode(Vector<Bits<T>>(static_cast<Bits<T>>(*p)));
}

/// The same, but returns 0 and touches no memory if no lane is live.
template <class T>
JUTE_INLINE auto load_one(const T* p, Bool live) {
  return Format<T>::decode(Vector<Bits<T>>(any(live) ? static_cast<Bits<T>>(*p) : Bits<T>{}));
}

template <class T, class V>
JUTE_INLINE void store(T* p, V v) {
  write(p, Format<T>::encode(v));
}

/// Stores the first `count` lanes. The count may exceed kLanes.
template <class T, class V>
JUTE_INLINE void store_first(T* p, V v, Int count) {
  write_first(reinterpret_cast<Bits<T>*>(p), Format<T>::encode(v), count);
}

/// These two serve a scatter, which may soon come back to the same elements. The count may exceed kLanes.
template <class T>
JUTE_INLINE auto load_cells(const T* p, Int count) {
  return count >= kLanes ? load(p) : Format<T>::decode(read_pieces<kLanes>(reinterpret_cast<const Bits<T>*>(p), count));
}

template <class T, class V>
JUTE_INLINE void store_cells(T* p, V v, Int count) {
  count >= kLanes ? store(p, v) : write_pieces(reinterpret_cast<Bits<T>*>(p), Format<T>::encode(v), count);
}

/// Appends `first` plus the number of each true lane to `list`, which has `count` entries. Returns the new count.
JUTE_INLINE Int append_lanes(Int* list, Int count, Int first, Bool chosen) {
  for (u32 bits = lane_bits(chosen); bits != 0; bits &= bits - 1) list[count++] = first + __builtin_ctz(bits);
  return count;
}

/// Stores lane 0.
template <class T, class V>
JUTE_INLINE void store_one(T* p, V v) {
  *p = static_cast<T>(Format<T>::encode(v)[0]);
}

/// A non-temporal store, which bypasses the caches, if `p` is aligned for one. Call finish_streaming before the kernel
/// returns.
template <class T, class V>
JUTE_INLINE void stream(T* p, V v) {
  using Stored = Vector<Bits<T>>;
  if (sizeof(Stored) >= 16 && reinterpret_cast<u64>(p) % sizeof(Stored) == 0) {
    __builtin_nontemporal_store(Format<T>::encode(v), reinterpret_cast<Stored*>(p));
  } else {
    store(p, v);
  }
}

/// The address need not be valid.
JUTE_INLINE void prefetch(const void* p) { __builtin_prefetch(p); }

/// The hardware does not prefetch far enough ahead of stores, and not at all for masked ones.
JUTE_INLINE void prefetch_ahead_of_store(const void* p) { prefetch(static_cast<const char*>(p) + 4096); }

/// These two store a result, which the kernel does not read again.
template <class T, class V>
JUTE_INLINE void store(T* p, V v, Int bypass_cache) {
  if (bypass_cache != 0) {
    stream(p, v);
  } else {
    prefetch_ahead_of_store(p);
    store(p, v);
  }
}

template <class T, class V>
JUTE_INLINE void store_first(T* p, V v, Int count, Int bypass_cache) {
  if (count >= kLanes) return store(p, v, bypass_cache);
  prefetch_ahead_of_store(p);
  write_part(reinterpret_cast<Bits<T>*>(p), Format<T>::encode(v), count);
}

/// Makes non-temporal stores visible to other threads.
JUTE_INLINE void finish_streaming() {
#if defined(__x86_64__)
  __builtin_ia32_sfence();
#else
  __atomic_thread_fence(__ATOMIC_RELEASE);
#endif
}

}  // namespace jute::kernel
