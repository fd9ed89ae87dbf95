/// Support for kernels of several nests. The threads along x form a team, which takes one row through all the nests.
///
/// Every thread of the block must reach the functions that wait.
#pragma once

#include "codegen_templates/cuda/reduce.cuh"

namespace jute::kernel {

/// Waits for the team, and lets it see what its members have stored.
JUTE_INLINE void sync_team() {
  if (blockDim.x > kWarp) {
    __syncthreads();
  } else {
    __syncwarp();
  }
}

/// Returns the team's own `bytes` of scratch. It is in shared memory from `start` on, or in `spill` if that is not
/// null, for rows too long for shared memory.
JUTE_INLINE char* team_scratch(char* spill, Int start, Int bytes) {
  char* of_block = spill != nullptr ? spill + (Int{blockIdx.x} * blockDim.y * bytes) : shared_memory() + start;
  return of_block + (threadIdx.y * bytes);
}

JUTE_INLINE void prefetch_row(const char* row, i32 bytes) {
  constexpr i32 kLine = 128;
#pragma unroll 1
  for (i32 at = threadIdx.x * kLine; at < bytes; at += blockDim.x * kLine) prefetch(row + at);
}

/// Fills the team's sums over rows with `identity`.
template <class T>
JUTE_INLINE void start_totals(T* totals, i32 count, Value<T> identity) {
#pragma unroll 1
  for (i32 index = threadIdx.x; index < count; index += blockDim.x) totals[index] = encode<T>(identity);
  sync_team();
}

/// Combines the `totals` of the block's teams, which lie `bytes` apart, into the block's own array in `partials`.
template <class T, class Combine>
JUTE_INLINE void finish_totals(T* partials, const T* totals, i32 count, Int bytes, Combine combine) {
  __syncthreads();
  const Int stride = bytes / Int{sizeof(T)};
  const T* first = totals - (threadIdx.y * stride);
#pragma unroll 1
  for (i32 index = thread_number(); index < count; index += blockDim.x * blockDim.y) {
    Value<T> total = decode(first[index]);
#pragma unroll 1
    for (u32 team = 1; team < blockDim.y; ++team) total = combine(total, decode(first[(team * stride) + index]));
    partials[(Int{blockIdx.x} * count) + index] = encode<T>(total);
  }
}

}  // namespace jute::kernel
