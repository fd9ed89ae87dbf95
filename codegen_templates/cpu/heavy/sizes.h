/// What the schedules in jit/cpu/heavy/ and their kernels must agree on. Both compile this file and the *_plan.h files.
///
/// A heavy kernel's words are its addresses, then its plan, then its epilogue's entry point (or null) and words.
/// Its grid has one column, and a row for each task.
#pragma once

#include "codegen_templates/cpu/abi.h"

namespace jute::abi {

/// A product is summed in registers, in tiles of this many rows and tile_vectors() vectors.
constexpr Int kTileRows = 6;

/// As many as leave registers for the operands. 16 lanes always take AVX-512's tiles, so that any machine tests them.
constexpr int tile_vectors(bool has_32_registers, int lanes) { return has_32_registers || lanes == 16 ? 4 : 2; }

/// Rows of a packed matrix lie an odd number of float32 cache lines apart, so that a column spreads over all sets.
constexpr Int padded_stride(Int columns) { return (((columns + 15) / 16) | 1) * 16; }

/// `extent` cut into `parts` of `size`, of which the last may be shorter.
struct Cut {
  Int extent, size, parts;
};

/// A three-way cut of a product. Each part of the depth gives a partial sum, so that cut follows from shapes alone.
struct ProductCuts {
  Cut rows, columns, depth;
  /// The depth that is summed in registers.
  Int depth_block;
  /// The rows of the left operand that are packed, and of the result that are finished, at a time.
  Int row_block;
};

}  // namespace jute::abi
