/// The primitives that need no math library. They give the same results as on the CPU.
#pragma once

#include "codegen_templates/cuda/half.cuh"

namespace jute::kernel {

/// `mask` and `select` exist so that a primitive has one source text for both targets.
JUTE_INLINE bool mask(bool comparison) { return comparison; }

template <class T>
JUTE_INLINE T select(bool condition, T yes, T no) {
  return condition ? yes : no;
}

/// Returns `x` in a type whose overflow is defined.
template <class T>
JUTE_INLINE typename Either<kIsFloat<T>, T, Unsigned<T>>::Type wrapping(T x) {
  return x;
}

/// The most negative integer stays as it is.
template <class T>
JUTE_INLINE T abs(T x) {
  return x < 0 ? T(-wrapping(x)) : x;
}
JUTE_INLINE f32 abs(f32 x) { return ::fabsf(x); }
JUTE_INLINE f64 abs(f64 x) { return ::fabs(x); }

/// These two return NaN if either operand is NaN.
template <class T>
JUTE_INLINE T maximum(T a, T b) {
  return b > a || b != b ? b : a;
}

template <class T>
JUTE_INLINE T minimum(T a, T b) {
  return b < a || b != b ? b : a;
}

/// As in NumPy, a count that is negative, or at least the width of the type, shifts every bit out.
template <class T>
JUTE_INLINE T left_shift(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? T(wrapping(x) << count) : T(0);
}

template <class T>
JUTE_INLINE T right_shift(T x, T count) {
  return wrapping(count) < 8 * sizeof(T) ? T(x >> count) : T(x < 0 ? -1 : 0);
}

/// Converts `x` to To. Integers wrap. Floats round towards zero and saturate at 32 or 64 bits, and NaN gives 0; for a
/// narrower integer they saturate to int32 and then wrap.
template <class To, class From>
JUTE_INLINE To convert(From x) {
  if constexpr (!kIsFloat<From> || kIsFloat<To>) {
    return To(x);
  } else if constexpr (sizeof(To) < 4) {
    return To(convert<i32>(x));
  } else {
    constexpr int kValueBits = (8 * sizeof(To)) - (kIsSigned<To> ? 1 : 0);
    constexpr From kLimit = From(2) * From(u64{1} << (kValueBits - 1));
    constexpr From kSmallest = kIsSigned<To> ? -kLimit : From(0);
    if (x >= kLimit) return To(~u64{0} >> (64 - kValueBits));
    return x == x ? To(x < kSmallest ? kSmallest : x) : To(0);
  }
}

/// Returns the first two words of Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The counter is `position` then
/// `stream`, the key is `seed`, and each supplies its low word first.
JUTE_INLINE u64 philox(u64 position, u64 stream, u64 seed) {
  u32 word0 = position, word1 = position >> 32, word2 = stream, word3 = stream >> 32;
  u32 key0 = seed, key1 = seed >> 32;
#pragma unroll
  for (int step = 0; step < 10; ++step) {
    const u64 product0 = u64{word0} * 0xD2511F53U;
    const u64 product1 = u64{word2} * 0xCD9E8D57U;
    word0 = u32(product1 >> 32) ^ word1 ^ key0;
    word1 = product1;
    word2 = u32(product0 >> 32) ^ word3 ^ key1;
    word3 = product0;
    key0 += 0x9E3779B9U;
    key1 += 0xBB67AE85U;
  }
  return word0 | (u64{word1} << 32);
}

/// Returns `index`, with a negative one counted from the end. An index that is still out of range becomes 0, and is
/// reported if `live`. The record is in the host's memory, where a device has no atomics, so any one of several bad
/// indices may remain.
template <class T>
JUTE_INLINE T checked_index(T index, T size, bool live, Fault* faults, int slot) {
  const T wrapped = index < 0 ? index + size : index;
  if (wrapping(wrapped) < wrapping(size)) return wrapped;
  if (live) faults[slot] = {1, index, size};
  return 0;
}

}  // namespace jute::kernel
