/// CUDA C++'s barriers, warp functions and atomics, and how the shim finds a kernel. It precedes every source.
#pragma once

#include "hooks.h"
#include "language.cuh"

namespace shim {

template <class T>
struct Exactly {
  using Type = T;
};

inline int lane() { return static_cast<int>((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32; }

/// A lane whose `source` lies outside its group of `width` gets its own value. Narrow types are promoted.
template <class T>
auto shuffle(unsigned mask, T value, int source, int width) {
  auto promoted = +value;
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &promoted, sizeof(promoted));
  bits = jute_shim_exchange(mask, bits, (source & -width) == (lane() & -width) ? source : lane()).value;
  __builtin_memcpy(&promoted, &bits, sizeof(promoted));
  return promoted;
}

/// No other thread runs between the load and the store.
template <class T, class Change>
T atomically(T* address, Change change) {
  static_assert(sizeof(T) >= 4, "a device has no such atomic");
  T before;
  jute_shim_atomic_load(&before, address, sizeof(T));
  const T after = change(before);
  jute_shim_atomic_store(address, &after, sizeof(T));
  return before;
}

/// The sanitizer checks the alignment of members and of scalars, but not that of a whole struct which is copied.
template <class To, class From>
To checked_cast(From&& from) {
  if constexpr (__is_class(__remove_pointer(To))) {
    if (size_t(from) % alignof(__remove_pointer(To)) != 0) jute_shim_trap("a misaligned access");
  }
  return (To)from;
}

template <auto kFunction>
struct Launcher;

template <class... Parameters, void (*kFunction)(Parameters...)>
struct Launcher<kFunction> {
  template <class, int... kPlaces>
  struct Places {
    static void run(void* const* parameters) {
      kFunction(*static_cast<__remove_reference_t(Parameters)*>(parameters[kPlaces])...);
    }
  };

  static constexpr Kernel describe(const char* name, int most_threads = 1024, int /*blocks*/ = 0) {
    constexpr int kCount = sizeof...(Parameters);
    return {name, __make_integer_seq<Places, int, kCount>::run, most_threads, kCount, {sizeof(Parameters)...}};
  }
};

}  // namespace shim

#define reinterpret_cast ::shim::checked_cast

extern "C" char __start_jute_shared[], __stop_jute_shared[];
// The section must exist even if the source has no variable in it.
extern "C" {
__attribute__((section("jute_shared"))) char jute_shim_anchor[0];
}

inline void __syncthreads(int line = __builtin_LINE()) { shim::jute_shim_barrier(line, false); }
inline int __syncthreads_count(int vote, int line = __builtin_LINE()) { return shim::jute_shim_barrier(line, vote); }
inline int __syncthreads_or(int vote, int line = __builtin_LINE()) { return shim::jute_shim_barrier(line, vote) > 0; }
inline int __syncthreads_and(int vote, int line = __builtin_LINE()) {
  return shim::jute_shim_barrier(line, !vote) == 0;
}
inline void __syncwarp(unsigned mask = ~0U) { shim::jute_shim_exchange(mask, 0, -1); }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __threadfence_system() {}
inline void __trap() { shim::jute_shim_trap("a trap"); }
#define assert(condition) ((condition) ? void() : shim::jute_shim_trap("a failed assertion: " #condition))

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return shim::jute_shim_exchange(mask, vote != 0, shim::lane()).ballot;
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }

template <class T>
auto __shfl_sync(unsigned mask, T value, int lane, int width = 32) {
  return shim::shuffle(mask, value, (shim::lane() & -width) | (lane & (width - 1)), width);
}
template <class T>
auto __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return shim::shuffle(mask, value, shim::lane() - static_cast<int>(delta), width);
}
template <class T>
auto __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
  return shim::shuffle(mask, value, shim::lane() + static_cast<int>(delta), width);
}
template <class T>
auto __shfl_xor_sync(unsigned mask, T value, int flips, int width = 32) {
  return shim::shuffle(mask, value, shim::lane() ^ flips, width);
}

#define SHIM_ATOMIC(name, result)                                  \
  template <class T>                                               \
  T name(T* address, typename shim::Exactly<T>::Type b) {          \
    return shim::atomically(address, [b](T a) { return result; }); \
  }
SHIM_ATOMIC(atomicAdd, a + b)
SHIM_ATOMIC(atomicSub, a - b)
SHIM_ATOMIC(atomicExch, b)
SHIM_ATOMIC(atomicMin, min(a, b))
SHIM_ATOMIC(atomicMax, max(a, b))
SHIM_ATOMIC(atomicAnd, a& b)
SHIM_ATOMIC(atomicOr, a | b)
SHIM_ATOMIC(atomicXor, a ^ b)
SHIM_ATOMIC(atomicInc, a >= b ? 0 : a + 1)

template <class T>
T atomicCAS(T* address, typename shim::Exactly<T>::Type expected, typename shim::Exactly<T>::Type wanted) {
  return shim::atomically(address, [=](T seen) { return seen == expected ? wanted : seen; });
}
