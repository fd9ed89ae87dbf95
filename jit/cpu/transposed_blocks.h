/// Lets vectors run across a kernel's rows, one row in each lane, where the rows are too short to fill vectors.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/ir/sizes.h"
#include "jit/passes/fusion/form_kernel.h"

namespace jute::jit {

/// Returns the distance between rows of `elements` in the scratch. It is an odd number of float32 cache lines, which
/// spreads the rows over the cache's sets.
constexpr std::int64_t pitch_for(std::int64_t elements) { return 16 * (ceil_div(elements, 16) | 1); }

/// The part of a value that a block of rows uses, held in the scratch with each field in a row of its own. In memory,
/// the `fields` of row r are consecutive, and start at `corner` + r * `stride`.
struct TransposedBlock {
  ValueId value;
  Index corner;
  std::int64_t stride, fields;
  /// Whether it is copied in before the nests run, and out afterwards. A local is neither.
  bool is_read, is_written;
};

/// How a kernel with one row in each lane holds a block of rows.
struct TransposedBlocks {
  std::vector<TransposedBlock> values;
  std::int64_t rows;

  std::int64_t fields() const;
  /// The distance from one field's row to the next.
  std::int64_t pitch() const { return pitch_for(rows); }
};

/// Redirects every access that strides from row to row to a transposed block, and returns the blocks. Whatever happens
/// inside a row, be it a sum, a slice or a small matrix's transpose, then only picks whole vectors.
///
/// Returns nullopt if the rows are too wide or the accesses too unlike, and may then have spoiled `kernel`.
[[nodiscard]] std::optional<TransposedBlocks> transpose_blocks(const Program& program, FusedKernel& kernel);

}  // namespace jute::jit
