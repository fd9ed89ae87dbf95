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

/// How many products of one size are computed in a row, and the distances between their matrices.
struct Batch {
  Int count = 1, sums_stride = 0, left_stride = 0, right_stride = 0;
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
  Batch batch = {};
};

/// What an operand's element holds: one step of the depth, or two steps in bfloat16.
enum class Steps : u8 { single, paired };

/// Returns sums + a * b. No feature level has the instruction for pairs, so the scheduler asks for them only where the
/// processor does.
template <Steps kSteps, class V>
JUTE_INLINE V add_product(V sums, V a, V b) {
  if constexpr (kSteps == Steps::single) return fma(a, b, sums);
#if defined(__AVX512F__)
  if constexpr (kSteps == Steps::paired) asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
#endif
  return sums;
}

/// Adds one step of the depth to a tile: the outer product of a column of `left` and a row of `right`.
template <Steps kSteps = Steps::single, int kRows, int kVectors, class Acc>
JUTE_INLINE void add_step(Accumulators<Acc> (&tile)[kRows][kVectors], const Acc* const (&left)[kRows], Int left_offset,
                          const Acc* right) {
  Accumulators<Acc> row[kVectors];
#pragma unroll
  for (int j = 0; j < kVectors; ++j) row[j] = load_widened(right + (j * kWidth<Acc>));
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    const Accumulators<Acc> factor = left[i][left_offset];
#pragma unroll
    for (int j = 0; j < kVectors; ++j) tile[i][j] = add_product<kSteps>(tile[i][j], factor, row[j]);
  }
}

/// Adds the depth to a full-size tile, four steps at a time, and returns how many it took. Saving the loop counters'
/// instructions gains 7% on a core that another thread shares.
///
/// Meanwhile it prefetches its sums and what later tiles need, a little at each turn. On a server, one wait for memory
/// is a tenth of a tile's time.
template <Steps kSteps, class Acc>
JUTE_INLINE Int add_unrolled(Accumulators<Acc> (&tile)[kTileRows][kTileVectors], const Product<Acc>& p,
                             const Acc* const (&left)[kTileRows], const Acc* right, const Acc* sums,
                             const Acc* next_left) {
  constexpr int kTurn = 4;
  const Int steps = p.left.column_stride == 1 ? p.depth & -kTurn : 0;
  const Int right_step = p.right.row_stride;
  Lookahead* const lookahead = p.lookahead;
  Int due = lookahead != nullptr && lookahead->size > 0 ? 0 : steps;
  for (Int step = 0; step != steps; step += kTurn) {
    if (step < kTurn * kTileRows) {
      Lookahead::fetch(sums);
      sums += p.sums.row_stride;
    }
    for (; step >= due; due = lookahead->size > 0 ? due + lookahead->period : steps) lookahead->fetch_next();
#pragma unroll
    for (int i = 0; i < 2; ++i) prefetch_to_l2(next_left + (i * p.left.row_stride) + step);
#pragma unroll
    for (int k = 0; k < kTurn; ++k, right += right_step) add_step<kSteps>(tile, left, step + k, right);
  }
  return steps;
}

/// Stores or adds the part of a tile that lies within `rows` and `columns`.
template <int kRows, int kVectors, class Acc>
JUTE_INLINE void store_tile(Matrix<Acc> sums, Accumulators<Acc> (&tile)[kRows][kVectors], Int rows, Int columns,
                            bool accumulate) {
  constexpr Int kLast = (kVectors - 1) * kWidth<Acc>;
  Acc* row = sums.data;
#pragma unroll
  for (int i = 0; i < kRows; ++i, row += sums.row_stride) {
    if (i >= rows) break;
    if (accumulate) {
#pragma unroll
      for (int j = 0; j + 1 < kVectors; ++j) tile[i][j] += load_widened(row + (j * kWidth<Acc>));
      tile[i][kVectors - 1] += load_widened(row + kLast, columns - kLast);
    }
#pragma unroll
    for (int j = 0; j + 1 < kVectors; ++j) write(row + (j * kWidth<Acc>), tile[i][j]);
    write_first(row + kLast, tile[i][kVectors - 1], columns - kLast);
  }
}

/// Computes `rows` and `columns` of a product, in tiles of kVectors vectors. A few rows of the left operand stay in the
/// L1 cache while the right operand streams past them. A tile's rows past the end repeat the last one.
template <Steps kSteps, int kRows, int kVectors, class Acc>
JUTE_ROUTINE void multiply_tiles(const Product<Acc>& p, const Range& rows, const Range& columns) {
  Matrix<Acc> sums = p.sums;
  Matrix<const Acc> lefts = p.left;
  const Acc* rights = p.right.data + (columns.begin / kTileColumns<Acc> * p.right.strip_stride);
  for (Int batch = 0; batch < p.batch.count; ++batch) {
    for (Int row = rows.begin; row < rows.end; row += kRows) {
      const Acc* left[kRows] = {lefts.at(row, 0)};
#pragma unroll
      for (int i = 1; i < kRows; ++i) left[i] = left[i - 1] + (row + i < rows.end ? lefts.row_stride : 0);
      const Acc* strip = rights;
      Int next_row = row + kRows;
      for (Int column = columns.begin; column < columns.end; column += kTileColumns<Acc>) {
        Accumulators<Acc> tile[kRows][kVectors];
#pragma unroll
        for (int n = 0; n < kRows * kVectors; ++n) tile[n / kVectors][n % kVectors] = Accumulators<Acc>{};
        Acc* const corner = sums.data + (row * sums.row_stride) + column;
        Int step = 0;
        if constexpr (kRows == kTileRows && kVectors == kTileVectors) {
          // The first tiles each prefetch two of the left operand's next rows.
          step = add_unrolled<kSteps>(tile, p, left, strip, corner, lefts.at(next_row, 0));
          next_row = min(next_row + 2, row + (2 * kRows) - 2);
        }
        const Acc* const end = strip + (p.depth * p.right.row_stride);
        for (const Acc* right = strip + (step * p.right.row_stride); right != end; right += p.right.row_stride) {
          add_step<kSteps>(tile, left, step, right);
          step += lefts.column_stride;
        }
        store_tile(Matrix<Acc>{corner, sums.row_stride}, tile, rows.end - row, columns.end - column, p.accumulate);
        if (kVectors < kTileVectors) break;
        strip += p.right.strip_stride;
      }
    }
    sums.data += p.batch.sums_stride;
    lefts.data += p.batch.left_stride;
    rights += p.batch.right_stride;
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

/// Computes `columns` in the narrowest tiles that cover them.
template <Steps kSteps, int kVectors, class Acc>
JUTE_INLINE void multiply_columns(const Product<Acc>& p, const Range& columns) {
  if constexpr (kVectors > 1) {
    if (columns.size() <= (kVectors - 1) * kWidth<Acc>) return multiply_columns<kSteps, kVectors - 1>(p, columns);
  }
  // For the other widths, low tiles would gain too little to be worth compiling.
  constexpr bool kHasLowTiles = kVectors == 1 || kVectors == kTileVectors;
  const Int tall = kHasLowTiles ? rows_in_tall_tiles(p.rows) : p.rows;
  if (tall > 0) multiply_tiles<kSteps, kTileRows, kVectors>(p, {0, 0, tall}, columns);
  if constexpr (kHasLowTiles) {
    if (tall < p.rows) multiply_tiles<kSteps, kLowTileRows, kVectors>(p, {0, tall, p.rows}, columns);
  }
}

/// Computes the product, whose depth must be at least 1.
template <class Acc, Steps kSteps = Steps::single>
JUTE_ROUTINE void multiply(const Product<Acc>& p) {
  const Int wide = min((p.columns + kWidth<Acc> - 1) & -kTileColumns<Acc>, p.columns);
  if (wide > 0) multiply_columns<kSteps, kTileVectors>(p, {0, 0, wide});
  if (wide < p.columns) multiply_columns<kSteps, kTileVectors - 1>(p, {0, wide, p.columns});
}

}  // namespace jute::kernel
