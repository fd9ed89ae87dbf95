/// One launch for many independent runs of a kernel, such as an optimizer's updates.
#pragma once

#include "codegen_templates/cuda/scalar.cuh"

namespace jute::kernel {

/// What one block needs to know of its run.
struct TableRow {
  const Word* arguments;
  /// This block's index among the run's blocks, and their count.
  u32 block, blocks;
};

/// Finds this block's run by binary search. `table` holds the first block of each of kRuns runs, then the count of all
/// blocks, then each run's kWords words. Unused runs come last and have no blocks.
template <int kRuns, int kWords>
JUTE_INLINE TableRow find_run(const Word* table) {
  int run = 0;
  for (int end = kRuns; end - run > 1;) {
    const int middle = (run + end) / 2;
    if (blockIdx.x < u32(table[middle])) {
      end = middle;
    } else {
      run = middle;
    }
  }
  return {table + kRuns + 1 + (run * kWords), blockIdx.x - u32(table[run]), u32(table[run + 1] - table[run])};
}

}  // namespace jute::kernel
