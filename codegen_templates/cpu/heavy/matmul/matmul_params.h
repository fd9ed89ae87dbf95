#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

struct MatrixStrides {
  Int row, column;
};

struct BatchAxis {
  Int size, left_stride, right_stride;
};

enum class MatmulMode : Int {
  /// Packs all of the right operand into the workspace. A task is a part of the columns.
  pack_right,
  /// Register tiles over a block of the right operand that stays in the L2 cache.
  tiles,
  /// For a few rows, which read the right operand once, as it lies: along its rows, or along its columns.
  add_rows,
  dot_rows,
  /// For many small matrices whose rows each fit a vector. A task is a part of the innermost batch axis.
  small_matrices,
  /// Adds the partial sums, if the depth was cut. A task is one row.
  add_partials,
};

/// Where the tiles read the right operand.
enum class RightSource : Int { in_place, scratch, workspace };

/// Its addresses are the result, the partial sums [depth part, batch, row, column] and the packed right operand.
/// After it come `batch_rank` BatchAxis, innermost first, and then the terms.
///
/// A term is the addresses of a left and a right operand, and a MatmulTerm. Several of them lie one after the other
/// along the depth, so their products are added. Then both sides are packed.
struct MatmulParams {
  MatmulMode mode;
  ProductCuts cuts;
  Int batches, batch_rank, terms;
  Cut small_batches;
  Int packs_left;
  RightSource right_source;
  /// Whether the next block of the right operand is fetched during the work on each.
  Int looks_ahead;
  /// Whether a product of one column is computed as its transpose, which lies in memory the same way.
  Int transposed;
  /// Places in the scratch, in elements. The packed right operand is at 0.
  Int left_offset, sums_offset;
};

struct MatmulTerm {
  MatrixStrides left, right;
  Int begin, end;
};

}  // namespace jute::abi
