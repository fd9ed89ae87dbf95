/// Unaligned and masked loads and stores of raw vectors, with the best instructions that the target has.
///
/// Throughout the prelude, a mask `live` selects the lanes that hold elements. The other lanes are called dead.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

template <class V>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  V value;
};

template <class V>
JUTE_INLINE V read(const void* address) {
  return static_cast<const Unaligned<V>*>(address)->value;
}

template <class V>
JUTE_INLINE void write(void* address, V value) {
  static_cast<Unaligned<V>*>(address)->value = value;
}

#if defined(__AVX512F__)

/// Returns `v` with one lane for each of kIds. Lanes from kFrom on are undefined.
template <int kFrom, class V, int... kIds>
JUTE_INLINE Vector<Element<V>, sizeof...(kIds)> resized(V v, Sequence<int, kIds...> /*ids*/) {
  return __builtin_shufflevector(v, v, (kIds < kFrom ? kIds : -1)...);
}

/// Dead lanes give 0 and touch no memory.
template <class T, int N>
JUTE_INLINE Vector<T, N> read_live(const T* p, Vector<i32, N> live) {
  using Register = Vector<T, 64 / sizeof(T)>;
  const void* address = p;
  if constexpr (sizeof(T) * N > 64) {
    Vector<T, N> both{};
    both.lo = read_live(p, live.lo);
    both.hi = read_live(p + (N / 2), live.hi);
    return both;
  } else if constexpr (sizeof(T) == 8) {
    const auto* from = static_cast<const long long*>(address);
    const auto all = __builtin_ia32_loaddqudi512_mask(from, Vector<long long, 8>{}, lane_bits(live));
    return resized<N>(__builtin_bit_cast(Register, all), Count<N>{});
  } else if constexpr (sizeof(T) == 4) {
    const auto all =
        __builtin_ia32_loaddqusi512_mask(static_cast<const int*>(address), Vector<int, 16>{}, lane_bits(live));
    return resized<N>(__builtin_bit_cast(Register, all), Count<N>{});
  } else {
    using Bytes = char __attribute__((vector_size(64)));
    using Shorts = short __attribute__((vector_size(64)));
    if constexpr (sizeof(T) == 2) {
      const auto all = __builtin_ia32_loaddquhi512_mask(static_cast<const Shorts*>(address), Shorts{}, lane_bits(live));
      return resized<N>(__builtin_bit_cast(Register, all), Count<N>{});
    } else {
      const auto all = __builtin_ia32_loaddquqi512_mask(static_cast<const Bytes*>(address), Bytes{}, lane_bits(live));
      return resized<N>(__builtin_bit_cast(Register, all), Count<N>{});
    }
  }
}

#else

/// Dead lanes give 0 and touch no memory.
template <class T, int N>
JUTE_INLINE Vector<T, N> read_live(const T* p, Vector<i32, N> live) {
#if defined(__AVX2__)
  using Result = Vector<T, N>;
  if constexpr (sizeof(T) * N > 32) {
    Vector<T, N> both{};
    both.lo = read_live(p, live.lo);
    both.hi = read_live(p + (N / 2), live.hi);
    return both;
  } else if constexpr (sizeof(T) == 8 && N == 4) {
    using Longs = long long __attribute__((vector_size(32)));
    const Longs wide = __builtin_convertvector(live, Longs);
    return __builtin_bit_cast(Result, __builtin_ia32_maskloadq256(reinterpret_cast<const Longs*>(p), wide));
  } else if constexpr (sizeof(T) == 4 && N == 8) {
    using Ints = int __attribute__((vector_size(32)));
    return __builtin_bit_cast(Result, __builtin_ia32_maskloadd256(reinterpret_cast<const Ints*>(p), live));
  } else if constexpr (sizeof(T) == 4 && N == 4) {
    using Ints = int __attribute__((vector_size(16)));
    return __builtin_bit_cast(Result, __builtin_ia32_maskloadd(reinterpret_cast<const Ints*>(p), live));
  } else
#endif
  {
    u32 bits = lane_bits(live);
    if (bits == (1U << N) - 1) return read<Vector<T, N>>(p);
    T lanes[N] = {};
    for (; bits != 0; bits &= bits - 1) lanes[__builtin_ctz(bits)] = p[__builtin_ctz(bits)];
    return read<Vector<T, N>>(lanes);
  }
}

#endif

/// Writes the first `count` lanes, for 0 <= count < N, with one store for each set bit of the count.
template <class T, int N>
JUTE_INLINE void write_pieces(T* p, Vector<T, N> v, Int count) {
  auto rest = v.lo;
  if ((count & (N / 2)) != 0) {
    write(p, rest);
    p += N / 2;
    rest = v.hi;
  }
  if constexpr (N > 2) write_pieces(p, rest, count);
}

/// Reads the same pieces, and gives 0 in the other lanes. Unlike a masked load, it need not wait until an earlier store
/// to these or to neighbouring elements has reached the cache.
template <int N, class T>
JUTE_INLINE Vector<T, N> read_pieces(const T* p, Int count) {
  if constexpr (N == 2) {
    return Vector<T, 2>{(count & 1) != 0 ? *p : T{}, T{}};
  } else {
    const Int half = count & (N / 2);
    Vector<T, N> v{};
    v.lo = read_pieces<N / 2>(p + half, count);
    if (half != 0) {
      v.hi = v.lo;
      v.lo = read<Vector<T, N / 2>>(p);
    }
    return v;
  }
}

/// Like write_pieces, by the quickest way. AVX2's masked store would take dozens of micro-operations on AMD's
/// processors.
template <class T, int N>
JUTE_INLINE void write_part(T* p, Vector<T, N> v, Int count) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4 && N == 16) {
    // The store ends at the last element, so its dead lanes come first. After it, they would overlap the next row, and
    // stall its loads if it is updated in place.
    const u16 last = 0xFFFF0000U >> count;
    const auto moved = __builtin_ia32_expandsi512_mask(bit_cast<Vector<int, 16>>(v), Vector<int, 16>{}, last);
    return __builtin_ia32_storedqusi512_mask(reinterpret_cast<int*>(p + count - N), moved, last);
  } else if constexpr (sizeof(T) == 1 && N == 16) {
    using Bytes = char __attribute__((vector_size(16)));
    return __builtin_ia32_storedquqi128_mask(reinterpret_cast<Bytes*>(p), __builtin_bit_cast(Bytes, v),
                                             (1U << count) - 1);
  }
#endif
  write_pieces(p, v, count);
}

/// Writes the first `count` lanes. The count may exceed N, but may not be negative.
template <class T, int N>
JUTE_INLINE void write_first(T* p, Vector<T, N> v, Int count) {
  if (count >= N) {
    write(p, v);
  } else {
    write_part(p, v, count);
  }
}

}  // namespace jute::kernel
