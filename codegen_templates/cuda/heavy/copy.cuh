#pragma once

#include "codegen_templates/cuda/heavy/task.cuh"

namespace jute::kernel::heavy {

/// Gives a strided operand the layout that the libraries need. A thread moves one element.
template <class Bits>
struct Copy {
  const Bits* source;
  Bits* result;
  CopyPlan plan;

  JUTE_INLINE void run() const {
    const Int place = thread_task();
    if (place >= plan.count) return;
    Int rest = place, offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < plan.rank; ++axis)
      offset += take_digit(rest, plan.axes[axis].size) * plan.axes[axis].stride;
    result[place] = source[offset];
  }
};

}  // namespace jute::kernel::heavy
