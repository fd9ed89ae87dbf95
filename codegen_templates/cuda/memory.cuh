/// Index arithmetic, and loads and stores of up to 16 bytes at once.
#pragma once

#include "codegen_templates/cuda/scalar.cuh"

namespace jute::kernel {

/// Divides `n` >= 0 by a divisor that the planner has turned into a multiplier and a shift (Granlund and Montgomery,
/// 1994).
JUTE_INLINE i32 quotient(i32 n, i32 multiplier, i32 shift) { return (__umulhi(n, multiplier) + u32(n)) >> shift; }
JUTE_INLINE i64 quotient(i64 n, i64 multiplier, i64 shift) { return (__umul64hi(n, multiplier) + u64(n)) >> shift; }

/// Returns all ones if `n` is negative, and otherwise 0. For a negative n, n / d rounded down is ~(~n / d).
template <class T>
JUTE_INLINE T sign_mask(T n) {
  return n < 0 ? -1 : 0;
}

/// Consecutive elements that one aligned access moves.
template <class T, int kWidth>
struct alignas(kWidth * sizeof(T)) Pack {
  T lanes[kWidth];
};

template <int kWidth, class T>
JUTE_INLINE bool is_aligned(const T* address) {
  return u64(address) % sizeof(Pack<T, kWidth>) == 0;
}

template <int kWidth, class T>
JUTE_INLINE Pack<T, kWidth> load_pack(const T* first) {
  return *reinterpret_cast<const Pack<T, kWidth>*>(first);
}

/// Stores one value, or a whole Pack.
template <class T, class... Values>
JUTE_INLINE void store(T* first, Values... values) {
  using Whole = Pack<T, sizeof...(values)>;
  *reinterpret_cast<Whole*>(first) = Whole{{encode<T>(values)...}};
}

}  // namespace jute::kernel
