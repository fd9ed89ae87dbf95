#pragma once

#include <cstdint>
#include <vector>

#include "jit/cuda/nest_emitter.h"

namespace jute::jit::cuda {

inline constexpr int kWarp = 32;
/// The usual size of a block.
inline constexpr int kThreads = 256;
/// Enough to fill the largest device twice. It is not the device's own figure, so results are the same on all of them.
inline constexpr std::int64_t kBlocksWanted = 2048;

inline std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
/// The least power of two that is at least `count`, up to `most`.
int threads_for(std::int64_t count, int most);

/// What the forms of kernel share: the builder, the workspace, and the second launch that folds partial results.
///
/// A kernel that takes several launches has one source for them all, and its first word tells them apart. So the sizes
/// that decide how many there are do not decide what is compiled.
class KernelWriter {
 public:
  KernelWriter(const Program& program, const FusedKernel& kernel, const CudaTarget& target);

  const Program& program;
  const FusedKernel& kernel;
  const CudaTarget target;
  LoopBuilder builder;
  KernelMemory memory;
  /// By nest.
  std::vector<NestSchedule> schedules;

  NestEmitter nest_emitter(std::size_t nest) {
    return {builder, program, kernel.nests[nest].nest, schedules[nest], memory};
  }

  /// The number of this launch among the kernel's, from 0. It must be asked for before any other word.
  Code phase();
  Argument take_workspace(std::int64_t bytes);

  /// Gives each of `stores` an array for each of `parts`, and returns the address of its first. With one part, that is
  /// the result itself. Otherwise they are folded by a second launch, which the code written here then ends.
  std::vector<Code> add_partials(const std::vector<const Store*>& stores, std::int64_t parts);

  /// The Step that launches the code on `grid`, `phases` times, in blocks that never pass `most_threads`.
  Step finish(const BlockGrid& grid, int most_threads, int phases = 1) &&;

 private:
  Step step_;
  std::optional<BlockGrid> partials_grid_;
};

}  // namespace jute::jit::cuda
