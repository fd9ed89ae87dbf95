#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

struct MatrixStrides {
  Int row, column;
};

struct BatchAxis {
  Int size, left_stride, right_stride;
};

enum class MatmulStage : Int {
  /// Register tiles over a block of the right operand that stays in the L2 cache.
  tiles,
  /// For a few rows, which read the right operand once, as it lies: along its rows, or along its columns.
  add_rows,
  dot_rows,
  /// Adds the partial sums, if the depth was cut. A task is one row.
  add_partials,
};

/// Its addresses are left, right, result and the partial sums [depth part, batch, row, column].
/// `batch_rank` BatchAxis follow it, innermost first.
struct MatmulPlan {
  MatmulStage stage;
  ProductCuts cuts;
  MatrixStrides left, right;
  Int batches, batch_rank;
  Int packs_left, packs_right;
  /// Whether a product of one column is computed as its transpose, which lies in memory the same way.
  Int transposed;
  /// Places in the scratch, in elements. The packed right operand is at 0.
  Int left_place, sums_place;
};

}  // namespace jute::abi
