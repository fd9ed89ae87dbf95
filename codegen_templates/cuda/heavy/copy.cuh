/// The kernel that makes a strided operand dense, as NVIDIA's libraries need.
#pragma once

#include "codegen_templates/cuda/heavy/task.cuh"

namespace jute::kernel::heavy {

/// Each thread moves one element.
template <class Bits>
struct Copy {
  const Bits* source;
  Bits* result;
  CopyParams params;

  JUTE_INLINE void run() const {
    const Int index = thread_task();
    if (index >= params.count) return;
    Int rest = index, offset = 0;
#pragma unroll 1
    for (int axis = 0; axis < params.rank; ++axis)
      offset += take_digit(rest, params.axes[axis].size) * params.axes[axis].stride;
    result[index] = source[offset];
  }
};

}  // namespace jute::kernel::heavy
