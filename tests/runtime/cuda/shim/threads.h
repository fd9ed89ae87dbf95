/// Runs a launch on the calling thread: block after block, with a fiber for each of a block's threads that waits.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/cuda/driver_api.h"
#include "tests/runtime/cuda/shim/cubin.h"

namespace shim {

using jute::cuda::Dim3;

inline constexpr int kWarp = 32;
inline constexpr int kMostThreads = 1024;

struct Launch {
  const LoadedCubin* cubin;
  const Kernel* kernel;
  int device;
  Dim3 grid, block;
  std::size_t shared_bytes;
  /// The parameters' values, each in whole elements. Then their addresses, once it runs.
  std::vector<std::max_align_t> parameters;
};

/// Throws Refusal at the first fault. Blocks run from last to first, since nothing may rely on their order.
void run(Launch& launch);

/// What kernels see as threadIdx, blockIdx, blockDim and gridDim.
struct Coordinates {
  Dim3 thread_index, block_index, block_size, grid_size;
};
extern Coordinates coordinates;

/// Where the running thread stands. Two threads' accesses are ordered only by a barrier that both have passed.
struct Moment {
  int thread;
  /// Each rises with every barrier, and never falls.
  unsigned block_epoch, warp_epoch;
};
extern Moment now;

inline constexpr std::size_t kStackBytes = std::size_t{256} << 10;
extern char* stacks;

/// Ends the launch from inside a thread.
[[noreturn]] void abandon(const char* reason);

}  // namespace shim
