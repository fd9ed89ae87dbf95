#pragma once

#include <cstdint>
#include <vector>

#include "jit/cpu/tiling.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// An input of short records, such as boxes or centres, that a kernel reads from a copy with each field in a row.
struct FieldCopy {
  ValueId value;
  std::int64_t count, fields;

  std::int64_t pitch() const { return pitch_for(count); }
};

/// Finds the inputs whose records every row of a nest goes through again, as in the distances between all pairs, and
/// makes the kernel's loads address their copies. Vectors can then run along the records, where they would gather or
/// hold just one.
[[nodiscard]] std::vector<FieldCopy> plan_field_copies(const Program& program, FusedKernel& kernel, int lanes);

/// Makes the copy, at `place`.
[[nodiscard]] Call field_copy_call(const Program& program, const FieldCopy& copy, const Argument& destination);

}  // namespace jute::jit
