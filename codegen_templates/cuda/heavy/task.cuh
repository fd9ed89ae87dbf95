/// How a block, warp or thread of a heavy kernel turns its number into its ranges of work.
#pragma once

#include "codegen_templates/cuda/heavy/params.h"
#include "codegen_templates/cuda/memory.cuh"
#include "codegen_templates/cuda/reduce.cuh"

namespace jute::kernel::heavy {

using namespace cuda_abi;

JUTE_INLINE Int thread_task() { return (Int{blockIdx.x} * kThreads) + threadIdx.x; }
JUTE_INLINE Int warp_task() { return thread_task() / kWarp; }
JUTE_INLINE int lane() { return threadIdx.x % kWarp; }

/// Removes the lowest digit from `number` and returns it. A task's number is written in a mixed radix, with a digit for
/// each axis that is cut.
JUTE_INLINE Int take_digit(Int& number, const Divisor& radix) {
  const Int rest = quotient(number, radix.multiplier, radix.shift);
  const Int digit = number - (rest * radix.size);
  number = rest;
  return digit;
}

/// One part of a Cut: its number, and the half-open range that it covers.
struct Range {
  Int part, begin, end;
};

/// Removes the lowest digit from `task`, and returns the part of `cut` that the digit names.
JUTE_INLINE Range take_part(Int& task, const Cut& cut) {
  const Int part = take_digit(task, cut.parts);
  return {part, part * cut.size, minimum((part + 1) * cut.size, cut.extent)};
}

}  // namespace jute::kernel::heavy
