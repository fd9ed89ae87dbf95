/// The state that every form of CUDA kernel is written with: elementwise, transposing, reducing, and of several nests.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/cuda/nest_emitter.h"
#include "jit/ir/sizes.h"

namespace jute::jit::cuda {

inline constexpr int kWarp = 32;
/// The usual size of a block.
inline constexpr int kThreads = 256;
/// Enough blocks to fill the largest device twice. It does not depend on the actual device, so results are the same on
/// all.
inline constexpr std::int64_t kBlocksWanted = 2048;

/// Returns the least power of two that is at least `count`, up to `most`.
int threads_for(std::int64_t count, int most);

/// Holds the builder and the workspace, and adds the second launch that combines partial results.
///
/// A kernel that takes several launches has one source for them all, and its first word tells them apart. So the sizes
/// that decide how many launches there are do not decide what is compiled.
class KernelWriter {
 public:
  KernelWriter(const Program& program, const FusedKernel& kernel, const CudaTarget& target);

  const Program& program;
  const FusedKernel& kernel;
  const CudaTarget target;
  LoopBuilder builder;
  KernelMemory memory;
  /// One for each nest.
  std::vector<NestSchedule> schedules;

  NestEmitter nest_emitter(std::size_t nest) {
    return {builder, program, kernel.nests[nest].nest, schedules[nest], memory};
  }

  /// Returns the word that numbers the kernel's launches, from 0. It must be requested before any other word.
  Code phase();
  Argument take_workspace(std::int64_t bytes);

  /// Gives each of `stores` `parts` partial results, and returns the address of each store's first one. With one part,
  /// that is the result itself. Otherwise a second launch combines them: the code written here does that, and returns.
  std::vector<Code> add_partials(const std::vector<const Store*>& stores, std::int64_t parts);

  /// Returns the Step that launches the code `phases` times on `grid`. No block may have more than `most_threads`.
  Step finish(const BlockGrid& grid, int most_threads, int phases = 1) &&;

 private:
  Step step_;
  std::optional<BlockGrid> partials_grid_;
};

}  // namespace jute::jit::cuda
