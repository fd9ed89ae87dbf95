/// How a heavy kernel finds its share of the work, and hands it on.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"
#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

using abi::Cut;
using abi::padded_stride;
using abi::ProductCuts;

/// One part of a Cut.
struct Range {
  Int part, begin, end;

  JUTE_INLINE Int size() const { return end - begin; }
};

/// A task's number is its digits, in a mixed radix. This takes the lowest off.
JUTE_INLINE Int take_digit(Int& number, Int radix) {
  if (radix == 1) return 0;
  const Int digit = number % radix;
  number /= radix;
  return digit;
}

JUTE_INLINE Range part_of(const Cut& cut, Int part) {
  return {part, part * cut.size, min((part + 1) * cut.size, cut.extent)};
}

JUTE_INLINE Range take_part(Int& task, const Cut& cut) { return part_of(cut, take_digit(task, cut.parts)); }

JUTE_INLINE Int round_up(Int number, Int multiple) { return (number + multiple - 1) / multiple * multiple; }

/// The last of a heavy kernel's words. The epilogue's own follow it.
struct Epilogue {
  abi::Kernel kernel;

  JUTE_INLINE void operator()(Int row_begin, Int row_end, Int column_begin, Int column_end) const {
    if (kernel == nullptr) return;
    kernel(reinterpret_cast<const Word*>(this + 1), {row_begin, row_end, column_begin, column_end, 0, 0}, nullptr);
  }
};

}  // namespace jute::kernel
