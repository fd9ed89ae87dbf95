/// What the schedules in jit/cpu/heavy/ and their kernels must agree on. Both compile this file and each *_params.h.
///
/// A heavy kernel is a struct that is laid over its Call's argument words: first the addresses, then the params, then
/// the epilogue's entry point (or null) and the epilogue's own words. Its grid has one column, and a row for each task.
#pragma once

#include "codegen_templates/cpu/abi.h"

namespace jute::abi {

/// A product is summed in registers, in tiles of this many rows and tile_vectors() vectors.
constexpr Int kTileRows = 6;

/// How much depth a tile sums at a time: enough to hide the load and store of its sums, and little enough for its left
/// rows to stay in L1.
constexpr Int kDepthBlock = 320;

/// Returns a tile's width in vectors: the most that leaves registers for the operands. 16 lanes always get AVX-512's
/// width, so that any machine can test that schedule.
constexpr int tile_vectors(bool has_32_registers, int lanes) { return has_32_registers || lanes == 16 ? 4 : 2; }

/// Returns the row stride of a packed matrix. It is an odd number of float32 cache lines, so that the elements of a
/// column spread over all cache sets.
constexpr Int padded_stride(Int columns) { return (((columns + 15) / 16) | 1) * 16; }

/// `extent` cut into `parts` of `size`, of which the last may be shorter.
struct Cut {
  Int extent, size, parts;
};

/// How a product is cut into tasks along its three axes. The depth is the axis that is summed over. Each part of it
/// gives a partial sum, so its cut depends on shapes alone: results must not change with the number of threads.
struct ProductCuts {
  Cut rows, columns, depth;
  /// How much of the depth is summed in registers at a time.
  Int depth_block;
  /// How many rows of the left operand are packed, and of the result finished, at a time.
  Int row_block;
};

}  // namespace jute::abi
