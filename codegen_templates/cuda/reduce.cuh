/// Reductions across threads and blocks, always in the same order.
///
/// A block is a whole number of warps, and both its sides are powers of two. The functions that wait for other threads
/// must be reached by every thread of the block.
#pragma once

#include "codegen_templates/cuda/combine.cuh"

namespace jute::kernel {

inline constexpr u32 kWarp = 32;

JUTE_INLINE u32 thread_number() { return (threadIdx.y * blockDim.x) + threadIdx.x; }

/// Returns the `value` of the lane whose number is this lane's xor `distance`.
template <class T>
JUTE_INLINE T shuffle_xor(T value, int distance) {
  if constexpr (sizeof(T) < 4) {
    return T(__shfl_xor_sync(~0U, i32(value), distance));
  } else {
    return __shfl_xor_sync(~0U, value, distance);
  }
}

/// Combines the values of all threads whose numbers differ only in the bits from `first` up to `end`, both powers of
/// two. Each of these threads gets the result. It uses the start of shared memory, 8 bytes for each thread of the
/// block.
template <class T, class Combine>
JUTE_INLINE T reduce_threads(T value, u32 first, u32 end, Combine combine) {
#pragma unroll 1
  for (; first < end && first < kWarp; first *= 2) value = combine(value, shuffle_xor(value, first));
  if (first >= end) return value;

  T* slots = reinterpret_cast<T*>(shared_memory());
  slots[thread_number()] = value;
  __syncthreads();
  const T* peers = slots + (thread_number() & ~(end - first));
  value = peers[0];
#pragma unroll 1
  for (u32 peer = first; peer < end; peer += first) value = combine(value, peers[peer]);
  __syncthreads();
  return value;
}

template <class T, class Combine>
JUTE_INLINE T reduce_along_x(T value, Combine combine) {
  return reduce_threads(value, 1, blockDim.x, combine);
}

template <class T, class Combine>
JUTE_INLINE T reduce_along_y(T value, Combine combine) {
  return reduce_threads(value, blockDim.x, blockDim.x * blockDim.y, combine);
}

/// Combines `parts` consecutive arrays of `count` elements into `result`. The whole grid calls it.
template <class T, class Combine>
JUTE_INLINE void reduce_parts(T* result, const T* partials, Int parts, Int count, Value<T> identity, Combine combine) {
#pragma unroll 1
  for (Int first = Int{blockIdx.x} * blockDim.x; first < count; first += Int{gridDim.x} * blockDim.x) {
    const Int index = first + threadIdx.x;
    const i32 end = index < count ? i32(parts) : 0;
    Value<T> total = identity;
#pragma unroll 4
    for (i32 part = threadIdx.y; part < end; part += blockDim.y) {
      total = combine(total, decode(partials[(part * count) + index]));
    }
    total = reduce_along_y(total, combine);
    if (index < count && threadIdx.y == 0) result[index] = encode<T>(total);
  }
}

}  // namespace jute::kernel
