/// How a heavy kernel turns a task's number into its ranges of work, and how it calls the epilogue.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"
#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

using abi::Cut;
using abi::padded_stride;
using abi::ProductCuts;

/// One part of a Cut: its number, and the half-open range that it covers.
struct Range {
  Int part, begin, end;

  JUTE_INLINE Int size() const { return end - begin; }
};

/// Removes the lowest digit from `number` and returns it. A task's number is written in a mixed radix, with a digit for
/// each axis that is cut.
JUTE_INLINE Int take_digit(Int& number, Int radix) {
  if (radix == 1) return 0;
  const Int digit = number % radix;
  number /= radix;
  return digit;
}

JUTE_INLINE Range part_of(const Cut& cut, Int part) {
  return {part, part * cut.size, min((part + 1) * cut.size, cut.extent)};
}

/// Removes the lowest digit from `task`, and returns the part of `cut` that the digit names.
JUTE_INLINE Range take_part(Int& task, const Cut& cut) { return part_of(cut, take_digit(task, cut.parts)); }

JUTE_INLINE Int round_up(Int number, Int multiple) { return (number + multiple - 1) / multiple * multiple; }

/// The fused elementwise kernel that runs on each finished block of the result, or null. It is the last of a heavy
/// kernel's own words, and the epilogue's arguments follow it in memory.
struct Epilogue {
  abi::Kernel kernel;

  JUTE_INLINE void operator()(Int row_begin, Int row_end, Int column_begin, Int column_end) const {
    if (kernel == nullptr) return;
    kernel(reinterpret_cast<const Word*>(this + 1), {row_begin, row_end, column_begin, column_end, 0, 0}, nullptr);
  }
};

}  // namespace jute::kernel
