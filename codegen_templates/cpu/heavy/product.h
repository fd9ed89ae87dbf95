/// The register-blocked product that matmul, convolution and attention share.
#pragma once

#include "codegen_templates/cpu/heavy/lookahead.h"
#include "codegen_templates/cpu/heavy/task.h"

namespace jute::kernel {

using abi::kTileRows;

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileVectors = abi::tile_vectors(true, kLanes);
#else
constexpr int kTileVectors = abi::tile_vectors(false, kLanes);
#endif

template <class T>
constexpr Int kTileColumns = Int{kTileVectors} * kWidth<T>;

/// A right operand, laid out as strips of kTileColumns dense columns. Each row must be readable up to the end of its
/// last vector.
template <class Acc>
struct Strips {
  const Acc* data;
  Int row_stride;
  Int strip_stride = kTileColumns<Acc>;
};

/// The arguments of sums = left * right, or of sums += left * right with `accumulate`. Each element is summed in the
/// order of the depth wherever it lies in a tile, so how rows and columns are cut never changes its bits.
template <class Acc>
struct Product {
  /// Must be dense along its rows.
  Matrix<Acc> sums;
  Matrix<const Acc> left;
  Strips<Acc> right;
  Int rows, columns, depth;
  bool accumulate;
  Lookahead* lookahead = nullptr;
};

/// Stores or adds the first `lanes` of one vector for each row. It serves a tile's partial last vector.
template <class Acc>
JUTE_ROUTINE void store_short(Acc* sums, Int stride, const Accumulators<Acc>* vectors, Int rows, Int lanes,
                              bool accumulate) {
  for (Int i = 0; i < rows; ++i, sums += stride) {
    write_part(sums, accumulate ? vectors[i] + load_widened(sums, lanes) : vectors[i], lanes);
  }
}

/// Adds one step of the depth to a tile: the outer product of a column of `left` and a row of `right`.
template <int kRows, int kVectors, class Acc>
JUTE_INLINE void add_step(Accumulators<Acc> (&tile)[kRows][kVectors], const Acc* const (&left)[kRows], Int left_offset,
                          const Acc* right) {
  Accumulators<Acc> row[kVectors];
#pragma unroll
  for (int j = 0; j < kVectors; ++j) row[j] = load_widened(right + (j * kWidth<Acc>));
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const Accumulators<Acc> factor = left[i][left_offset];
#pragma unroll
    for (int j = 0; j < kVectors; ++j) tile[i][j] = fma(factor, row[j], tile[i][j]);
  }
}

/// Computes and stores one tile. Rows past `rows` repeat the last one, and are not stored.
template <int kRows, int kVectors, class Acc>
JUTE_INLINE void multiply_tile(const Product<Acc>& p, Acc* sums, Int rows, Int columns, const Acc* const (&left)[kRows],
                               const Acc* right) {
  Accumulators<Acc> tile[kRows][kVectors];
#pragma unroll
  for (int n = 0; n < kRows * kVectors; ++n) tile[n / kVectors][n % kVectors] = Accumulators<Acc>{};

  const Int left_step = p.left.column_stride;
  const Int right_step = p.right.row_stride;
  const Acc* const end = right + (p.depth * right_step);
  Int left_offset = 0;
  // The full-size tile is unrolled. Saving the loop counters' instructions gains 7% on a core that another thread
  // shares.
  if constexpr (kRows == kTileRows && kVectors == kTileVectors) {
    constexpr int kSteps = 4;
    const Int unrolled = left_step == 1 ? p.depth & -kSteps : 0;
    const char** piece = p.lookahead != nullptr ? p.lookahead->next : nullptr;
    const char** const last_piece = p.lookahead != nullptr ? p.lookahead->end : nullptr;
    // With few tiles, each must prefetch twice as much to cover the whole next block.
    const bool has_few_tiles = p.rows < 4 * kTileRows;
    for (; left_offset != unrolled; left_offset += kSteps) {
      if (piece != last_piece) Lookahead::fetch(*piece++);
      if (has_few_tiles && piece != last_piece) Lookahead::fetch(*piece++);
#pragma unroll
      for (int k = 0; k < kSteps; ++k, right += right_step) add_step(tile, left, left_offset + k, right);
    }
    if (p.lookahead != nullptr) p.lookahead->next = piece;
  }
  for (; right != end; left_offset += left_step, right += right_step) add_step(tile, left, left_offset, right);

  // A partial last vector goes through a buffer, which keeps this code small and quick to compile.
  constexpr Int kLast = (kVectors - 1) * kWidth<Acc>;
  const Int stride = p.sums.row_stride;
  const bool accumulate = p.accumulate;
  const bool is_short = columns < kLast + kWidth<Acc>;
  Accumulators<Acc> buffer[kRows];
  if (is_short && accumulate) {
#pragma unroll
    for (Accumulators<Acc>& vector : buffer) vector = Accumulators<Acc>{};
  }
  Acc* row = sums;
  Acc* last = is_short ? reinterpret_cast<Acc*>(buffer) : sums + kLast;
#pragma unroll
  for (int i = 0; i < kRows; ++i, row += stride, last += is_short ? kWidth<Acc> : stride) {
    if (i >= rows) break;
    if (accumulate) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) tile[i][j] += load_widened(j + 1 < kVectors ? row + (j * kWidth<Acc>) : last);
    }
#pragma unroll
    for (int j = 0; j < kVectors; ++j) write(j + 1 < kVectors ? row + (j * kWidth<Acc>) : last, tile[i][j]);
  }
  if (is_short) store_short<Acc>(sums + kLast, stride, buffer, min(rows, kRows), columns - kLast, accumulate);
}

/// Computes rows `begin` to `end` of a product whose tiles all have kVectors vectors. A few rows of the left operand
/// stay in the L1 cache while the right operand streams past them.
template <int kRows, int kVectors, class Acc>
JUTE_ROUTINE void multiply_tiles(const Product<Acc>& p, Int begin, Int end) {
  constexpr Int kLine = 64 / sizeof(Acc);
  const Int wanted = p.left.column_stride == 1 && p.columns > 2 * kTileColumns<Acc> ? p.depth : 0;
  for (Int row = begin; row < end; row += kRows) {
    const Acc* left[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) left[i] = p.left.at(min(row + i, end - 1), 0);
    const Acc* right = p.right.data;
    Int fetched = 0;
    for (Int column = 0; column < p.columns; column += kTileColumns<Acc>, right += p.right.strip_stride) {
      Acc* const sums = p.sums.data + (row * p.sums.row_stride) + column;
#pragma unroll
      for (int i = 0; i < kRows; ++i) prefetch(sums + (i * p.sums.row_stride) + (kVectors * kWidth<Acc>)-1);
      // Each tile prefetches a little of the left operand's next rows into the L2 cache.
      for (const Int stop = min(fetched + (2 * kLine), wanted); fetched < stop; fetched += kLine) {
#pragma unroll
        for (int i = 0; i < kRows; ++i) __builtin_prefetch(left[i] + (kRows * p.left.row_stride) + fetched, 0, 2);
      }
      multiply_tile<kRows, kVectors>(p, sums, end - row, p.columns - column, left, right);
    }
  }
}

/// Tiles of 4 rows take the rows that tiles of 6 leave over. Lower tiles would be no faster, because the latency of
/// their sums bounds them.
constexpr int kLowTileRows = 4;

/// Returns how many of `rows` go to tiles of kTileRows. The rest go to tiles of kLowTileRows.
JUTE_INLINE Int rows_in_tall_tiles(Int rows) {
  const Int over = rows % kTileRows;
  return over == 0 || over == 5 ? rows : max(0, rows - over - (over <= 2 ? kTileRows : 0));
}

/// Computes a product with fewer columns than a full tile. Low tiles would gain too little here to be worth compiling.
template <int kVectors, class Acc>
JUTE_INLINE void multiply_narrow(const Product<Acc>& p) {
  if constexpr (kVectors > 1) {
    if (p.columns <= (kVectors - 1) * kWidth<Acc>) return multiply_narrow<kVectors - 1>(p);
  }
  multiply_tiles<kTileRows, kVectors>(p, 0, p.rows);
}

/// Computes `product`, whose depth must be at least 1.
template <class Acc>
JUTE_ROUTINE void multiply(const Product<Acc>& product) {
  const Int strips = round_up(product.columns, kWidth<Acc>) / kTileColumns<Acc>;
  Product<Acc> part = product;
  part.columns = min(strips * kTileColumns<Acc>, product.columns);
  if (strips > 0) {
    const Int tall = rows_in_tall_tiles(part.rows);
    if (tall > 0) multiply_tiles<kTileRows, kTileVectors>(part, 0, tall);
    if (tall < part.rows) multiply_tiles<kLowTileRows, kTileVectors>(part, tall, part.rows);
  }
  if (part.columns == product.columns) return;

  part.sums.data += part.columns;
  part.right.data += strips * part.right.strip_stride;
  part.columns = product.columns - part.columns;
  multiply_narrow<kTileVectors - 1>(part);
}

}  // namespace jute::kernel
