/// The register-blocked product that matmul, convolution and attention share.
#pragma once

#include "codegen_templates/cpu/heavy/real.h"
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

/// A right operand, as strips of kTileColumns dense columns. Each row can be read to the end of its last vector.
template <class R>
struct Strips {
  const R* data;
  Int row_stride;
  Int strip_stride = kTileColumns<R>;
};

/// sums = left * right, or sums += left * right. Each element is summed in the order of the depth, wherever it lies
/// in a tile, so no way of cutting rows and columns changes its bits.
template <class R>
struct Product {
  /// Dense along its rows.
  Matrix<R> sums;
  Matrix<const R> left;
  Strips<R> right;
  Int rows, columns, depth;
  bool accumulate;
};

/// One tile. Rows past `rows` repeat the last one, and are not stored.
template <int kRows, int kVectors, class R>
JUTE_INLINE void multiply_tile(R* sums, Int sums_stride, Int rows, const R* const (&left)[kRows], Int left_step,
                               const R* right, Int right_step, Int depth, bool accumulate) {
  using V = Reals<R>;
  V tile[kRows][kVectors];
#pragma unroll
  for (int i = 0; i < kRows; ++i) {
#pragma unroll
    for (int j = 0; j < kVectors; ++j) tile[i][j] = V{};
  }

  const auto add_step = [&](Int place, const R* factors) JUTE_LAMBDA {
    V row[kVectors];
#pragma unroll
    for (int j = 0; j < kVectors; ++j) row[j] = read<V>(factors + (j * kWidth<R>));
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const V factor = left[i][place];
#pragma unroll
      for (int j = 0; j < kVectors; ++j) tile[i][j] = fma(factor, row[j], tile[i][j]);
    }
  };
  Int place = 0;
  const R* const end = right + (depth * right_step);
  // The usual tile is unrolled. Sparing the counters' instructions gains 7% on a core that another thread shares.
  if constexpr (kRows == kTileRows && kVectors == kTileVectors) {
    constexpr int kSteps = 4;
    const Int unrolled = left_step == 1 && right_step == kTileColumns<R> ? depth & -kSteps : 0;
    for (; place != unrolled; place += kSteps, right += kSteps * kTileColumns<R>) {
#pragma unroll
      for (int k = 0; k < kSteps; ++k) add_step(place + k, right + (k * kTileColumns<R>));
    }
  }
  for (; right != end; place += left_step, right += right_step) add_step(place, right);

#pragma unroll
  for (int i = 0; i < kRows; ++i) {
    if (i >= rows) break;
    R* const to = sums + (i * sums_stride);
    if (accumulate) {
#pragma unroll
      for (int j = 0; j < kVectors; ++j) tile[i][j] += read<V>(to + (j * kWidth<R>));
    }
#pragma unroll
    for (int j = 0; j < kVectors; ++j) write(to + (j * kWidth<R>), tile[i][j]);
  }
}

/// Rows `begin` to `end` of a product whose columns are whole tiles. A few rows of the left operand stay in the L1
/// cache while the right one streams past them.
template <int kRows, int kVectors, class R>
JUTE_ROUTINE void multiply_tiles(const Product<R>& p, Int begin, Int end) {
  constexpr Int kLine = 64 / sizeof(R);
  const Int wanted = p.left.column_stride == 1 && p.columns > 2 * kTileColumns<R> ? p.depth : 0;
  for (Int row = begin; row < end; row += kRows) {
    const R* left[kRows];
#pragma unroll
    for (int i = 0; i < kRows; ++i) left[i] = p.left.at(min(row + i, end - 1), 0);
    const R* right = p.right.data;
    Int fetched = 0;
    for (Int column = 0; column < p.columns; column += kTileColumns<R>, right += p.right.strip_stride) {
      R* const sums = p.sums.data + (row * p.sums.row_stride) + column;
#pragma unroll
      for (int i = 0; i < kRows; ++i) prefetch(sums + (i * p.sums.row_stride) + (kVectors * kWidth<R>)-1);
      // Each tile fetches a little of the next rows into the L2 cache.
      for (const Int stop = min(fetched + (2 * kLine), wanted); fetched < stop; fetched += kLine) {
#pragma unroll
        for (int i = 0; i < kRows; ++i) __builtin_prefetch(left[i] + (kRows * p.left.row_stride) + fetched, 0, 2);
      }
      multiply_tile<kRows, kVectors>(sums, p.sums.row_stride, end - row, left, p.left.column_stride, right,
                                     p.right.row_stride, p.depth, p.accumulate);
    }
  }
}

/// Tiles of 4 rows take what tiles of 6 leave over. Lower ones would be no quicker: they wait for their own sums.
template <int kVectors, class R>
JUTE_INLINE void multiply_rows(const Product<R>& p, Int vectors) {
  if constexpr (kVectors > 1) {
    if (vectors < kVectors) return multiply_rows<kVectors - 1>(p, vectors);
  }
  const Int over = p.rows % kTileRows;
  const Int tall = over == 0 || over == 5 ? p.rows : max(0, p.rows - over - (over <= 2 ? kTileRows : 0));
  if (tall > 0) multiply_tiles<kTileRows, kVectors>(p, 0, tall);
  if (tall < p.rows) multiply_tiles<4, kVectors>(p, tall, p.rows);
}

/// For a depth of at least 1.
template <class R>
JUTE_ROUTINE void multiply(const Product<R>& product) {
  const Int strips = product.columns / kTileColumns<R>;
  const Int rest = product.columns % kTileColumns<R>;
  Product<R> part = product;
  part.columns -= rest;
  if (strips > 0) multiply_rows<kTileVectors>(part, kTileVectors);
  if (rest == 0) return;

  part.sums.data += part.columns;
  part.right.data += strips * part.right.strip_stride;
  part.columns = rest;
  if (rest % kWidth<R> == 0) return multiply_rows<kTileVectors>(part, rest / kWidth<R>);

  // A last vector that is not full goes by way of a buffer.
  constexpr Int kBufferRows = 4 * kTileRows;
  alignas(64) R buffer[kBufferRows * kTileColumns<R>];
  const Matrix<R> sums = part.sums;
  part.sums = {buffer, kTileColumns<R>};
  part.accumulate = false;
  for (Int row = 0; row < product.rows; row += kBufferRows) {
    part.left = product.left.from(row, 0);
    part.rows = min(kBufferRows, product.rows - row);
    multiply_rows<kTileVectors>(part, (rest / kWidth<R>)+1);
    if (product.accumulate) {
      for (Int i = 0; i < part.rows; ++i) add_row(sums.at(row + i, 0), part.sums.at(i, 0), rest);
    } else {
      copy_matrix<R, R>(sums.from(row, 0), part.sums, part.rows, rest);
    }
  }
}

/// Copies a right operand into strips that are each read from start to end. `to` takes depth + 1 rows for each strip.
template <class T>
JUTE_ROUTINE Strips<Real<T>> pack_strips(Real<T>* to, Matrix<const T> from, Int depth, Int columns) {
  using R = Real<T>;
  constexpr Int kColumns = kTileColumns<T>;
  const Int strip_stride = (depth + 1) * kColumns;  // The spare row keeps the strips' starts in different cache sets.
  const Int strips = columns / kColumns;
  Int done = 0;
  if (from.column_stride == 1) {
    for (Int k = 0; k < depth; ++k) {
      const T* source = from.at(k, 0);
      for (Int strip = 0; strip < strips; ++strip, source += kColumns) {
        R* const row = to + (strip * strip_stride) + (k * kColumns);
        prefetch(source + (4 * from.row_stride));
#pragma unroll
        for (int j = 0; j < kColumns; j += kWidth<T>) write(row + j, load_reals(source + j));
      }
    }
    done = strips;
  }
  if (strips * kColumns < columns) __builtin_memset(to + (strips * strip_stride), 0, strip_stride * sizeof(R));
  for (Int strip = done; strip * kColumns < columns; ++strip) {
    copy_matrix<R, T>({to + (strip * strip_stride), kColumns}, from.from(0, strip * kColumns), depth,
                      min(kColumns, columns - (strip * kColumns)));
  }
  return {to, kColumns, strip_stride};
}

}  // namespace jute::kernel
