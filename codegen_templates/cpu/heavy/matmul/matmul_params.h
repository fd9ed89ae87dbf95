/// The arguments of the matmul kernel, which jit/cpu/heavy/matmul.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

struct MatrixStrides {
  Int row, column;
};

struct BatchAxis {
  Int size, left_stride, right_stride;
};

/// What one Call of the kernel does.
enum class MatmulMode : Int {
  /// Packs all of the right operand into the workspace. A task is a part of the columns.
  pack_right,
  /// Multiplies in register tiles, over a block of the right operand that stays in the L2 cache.
  tiles,
  /// Multiplies few rows by the unpacked right operand, which is dense along its rows or along its columns.
  add_rows,
  dot_rows,
  /// Multiplies many small matrices, each in one block. A task is a part of the innermost batch axis.
  small_matrices,
  /// Adds the partial sums, if the depth was cut. A task is one row.
  add_partials,
};

/// Where the tiles read the right operand. A kept copy, if there is one, takes the place of the scratch.
enum class RightSource : Int { in_place, scratch, workspace };

/// The kernel's addresses are the result, the partial sums [depth part, batch, row, column] and the packed right
/// operand, or null. After the params come `batch_rank` BatchAxis, innermost first, and then the terms.
///
/// A term is the addresses of a left and a right operand, and a MatmulTerm. Several terms lie one after the other along
/// the depth, so their products are added. With several terms, both operands are packed.
struct MatmulParams {
  MatmulMode mode;
  ProductCuts cuts;
  Int batches, batch_rank, terms;
  /// The tasks of `small_matrices`.
  Cut small_batches;
  Int packs_left;
  RightSource right_source;
  /// Whether the next block of the right operand is prefetched during the work on the current one.
  Int looks_ahead;
  /// Whether the tiles take two steps of bfloat16 at a time.
  Int pairs_steps;
  /// Whether a product with one column is computed as its transpose, which has the same layout in memory.
  Int transposed;
  /// Offsets into the scratch, in elements. The packed right operand is at 0.
  Int left_offset, sums_offset;
};

/// A term's strides, and its range of the whole depth.
struct MatmulTerm {
  MatrixStrides left, right;
  Int begin, end;
};

}  // namespace jute::abi
