/// Atomic updates of elements that other threads may write too.
#pragma once

#include "codegen_templates/cuda/combine.cuh"

namespace jute::kernel {

/// Combines `term` into `element` with a compare-and-swap loop. It swaps the aligned word around the element, so that
/// it serves elements shorter than 4 bytes too.
template <class T, class Combine>
JUTE_INLINE void combine_by_swapping(T* element, Value<T> term, Combine combine) {
  using Bits = Unsigned<T>;
  constexpr Bits kMask = ~Bits{0} >> (8 * (sizeof(Bits) - sizeof(T)));
  const u32 before = u64(element) % sizeof(Bits);
  Bits* word = reinterpret_cast<Bits*>(reinterpret_cast<char*>(element) - before);
  Bits seen = *static_cast<volatile Bits*>(word);
  while (true) {
    const Value<T> total = combine(decode(bit_cast<T>(seen >> (8 * before))), term);
    Bits bits;
    if constexpr (kIsFloat<T>) {
      bits = bit_cast<Bits>(total);
    } else {
      bits = Bits(total) & kMask;
    }
    const Bits expected = seen;
    const Bits wanted = (expected & ~(kMask << (8 * before))) | (bits << (8 * before));
    if (wanted == expected) return;
    seen = atomicCAS(word, expected, wanted);
    if (seen == expected) return;
  }
}

/// Combines `term` into `element`, with a native atomic instruction where there is one.
template <class T, class Combine>
JUTE_INLINE void combine_atomically(T* element, Value<T> term, Combine combine) {
  constexpr bool kIsAdd = kIsSame<Combine, Add>;
  if constexpr (kIsFloat<T> && kIsAdd) {
    atomicAdd(element, term);
  } else if constexpr (kIsFloat<T> || sizeof(T) < 4 || kIsSame<Combine, Multiply>) {
    combine_by_swapping(element, term, combine);
  } else if constexpr (kIsSame<Combine, Maximum>) {
    atomicMax(element, term);
  } else if constexpr (kIsSame<Combine, Minimum>) {
    atomicMin(element, term);
  } else {
    auto* bits = reinterpret_cast<Unsigned<T>*>(element);
    if constexpr (kIsAdd) atomicAdd(bits, wrapping(term));
    if constexpr (kIsSame<Combine, BitwiseAnd>) atomicAnd(bits, wrapping(term));
    if constexpr (kIsSame<Combine, BitwiseOr>) atomicOr(bits, wrapping(term));
    if constexpr (kIsSame<Combine, BitwiseXor>) atomicXor(bits, wrapping(term));
  }
}

/// Whether the point with this `number` is the last of those that assign to one element. `claim` is that element's slot
/// in a workspace, and need not be initialised. It takes three launches: `phase` 0 clears the slots that will be used,
/// 1 leaves the highest number in each, and only 2 can return true.
template <class Index>
JUTE_INLINE bool is_last_writer(int phase, Index* claim, Index number) {
  if (phase == 0) *claim = 0;
  if (phase == 1) atomicMax(claim, number);
  return phase == 2 && *claim == number;
}

}  // namespace jute::kernel
