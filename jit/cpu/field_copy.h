/// Transposes inputs that are arrays of short records into one array for each field, so that a kernel can load whole
/// vectors.
#pragma once

#include <cstdint>
#include <vector>

#include "jit/cpu/transposed_blocks.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// An input of `count` short records, such as boxes or centres, that a kernel reads from a copy with each field in a
/// row.
struct FieldCopy {
  ValueId value;
  std::int64_t count, fields;

  /// The distance between the copy's rows, in elements.
  std::int64_t pitch() const { return pitch_for(count); }
};

/// Finds the inputs whose records every row of a nest reads again, as in the distances between all pairs, and redirects
/// the kernel's loads to their copies. Vectors can then run along the records. Without the copy they would gather, or
/// hold just one record.
[[nodiscard]] std::vector<FieldCopy> plan_field_copies(const Program& program, FusedKernel& kernel, int lanes);

/// Returns the Call that writes the copy to `destination`.
[[nodiscard]] Call field_copy_call(const Program& program, const FieldCopy& copy, const Argument& destination);

}  // namespace jute::jit
