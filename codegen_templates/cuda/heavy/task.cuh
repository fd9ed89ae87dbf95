/// How a block, warp or thread of a heavy kernel finds its share of the work.
#pragma once

#include "codegen_templates/cuda/heavy/params.h"
#include "codegen_templates/cuda/memory.cuh"
#include "codegen_templates/cuda/reduce.cuh"

namespace jute::kernel::heavy {

using namespace cuda_abi;

JUTE_INLINE Int thread_task() { return (Int{blockIdx.x} * kThreads) + threadIdx.x; }
JUTE_INLINE Int warp_task() { return thread_task() / kWarp; }
JUTE_INLINE int lane() { return threadIdx.x % kWarp; }

/// A task's number is its digits, in a mixed radix. This takes the lowest off.
JUTE_INLINE Int take_digit(Int& number, const Divisor& radix) {
  const Int rest = quotient(number, radix.multiplier, radix.shift);
  const Int digit = number - (rest * radix.size);
  number = rest;
  return digit;
}

/// One part of a Cut.
struct Range {
  Int part, begin, end;
};

JUTE_INLINE Range take_part(Int& task, const Cut& cut) {
  const Int part = take_digit(task, cut.parts);
  return {part, part * cut.size, minimum((part + 1) * cut.size, cut.extent)};
}

}  // namespace jute::kernel::heavy
