/// Copies a product's operands into the layouts that its tiles read fastest.
#pragma once

#include "codegen_templates/cpu/heavy/product.h"

namespace jute::kernel {

/// Copies a matrix that is dense along its rows into strips, with zeros to the end of each row's last vector.
template <class T>
JUTE_ROUTINE void copy_into_strips(Accumulator<T>* to, Int row_stride, Int strip_stride, Matrix<const T> from, Int rows,
                                   Int columns) {
  for (Int row = 0; row < rows; ++row) {
    const T* source = from.at(row, 0);
    Accumulator<T>* target = to + (row * row_stride);
    Int rest = columns;
    for (; rest >= kTileColumns<T>; rest -= kTileColumns<T>, source += kTileColumns<T>, target += strip_stride) {
      prefetch(source + (4 * from.row_stride));
#pragma unroll
      for (int j = 0; j < kTileColumns<T>; j += kWidth<T>) write(target + j, load_widened(source + j));
    }
    for (Int j = 0; j < rest; j += kWidth<T>) write(target + j, load_widened(source + j, rest - j));
  }
}

/// Returns the stride between packed strips. A spare row keeps their starts in different cache sets.
template <class T>
JUTE_INLINE Int strip_stride_for(Int depth) {
  return (depth + 1) * kTileColumns<T>;
}

/// Packs a right operand that is dense along its rows, so that each strip is contiguous.
template <class T>
JUTE_INLINE Strips<Accumulator<T>> pack_strips(Accumulator<T>* to, Matrix<const T> from, Int depth, Int columns) {
  copy_into_strips(to, kTileColumns<T>, strip_stride_for<T>(depth), from, depth, columns);
  return {to, kTileColumns<T>, strip_stride_for<T>(depth)};
}

/// Transposes a square matrix of vectors in registers, by swapping ever smaller blocks across its diagonal.
template <int kSide, class V, int kCount>
JUTE_INLINE void transpose_vectors(V (&rows)[kCount]) {
#pragma unroll
  for (int pair = 0; pair < kCount / 2; ++pair) {
    const int i = (pair / kSide * 2 * kSide) + (pair % kSide);
    const V a = rows[i];
    const V b = rows[i + kSide];
    rows[i] = shuffle<[](int lane) { return (lane & kSide) != 0 ? kCount + lane - kSide : lane; }>(a, b);
    rows[i + kSide] = shuffle<[](int lane) { return (lane & kSide) != 0 ? kCount + lane : lane + kSide; }>(a, b);
  }
  if constexpr (kSide > 1) transpose_vectors<kSide / 2>(rows);
}

/// Copies up to kWidth columns into dense rows. Each column must be dense and at least a vector long. Only whole
/// vectors are read and written, so no cache line is needed twice even if the strides conflict in the cache. Lanes past
/// `columns` repeat the last column.
template <class T>
JUTE_ROUTINE void transpose_columns(Matrix<Accumulator<T>> to, Matrix<const T> from, Int rows, Int columns) {
  constexpr int kCount = kWidth<T>;
  for (Int next = 0; next < rows; next += kCount) {
    const Int row = min(next, rows - kCount);  // The last square moves back, and writes some rows again.
    Accumulators<T> square[kCount];
    const T* source = from.data + row;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      square[i] = load_widened(source);
      prefetch(source + (4 * kCount));
      source += i + 1 < columns ? from.column_stride : 0;
    }
    transpose_vectors<kCount / 2>(square);
    Accumulator<T>* target = to.at(row, 0);
#pragma unroll
    for (int i = 0; i < kCount; ++i, target += to.row_stride) write(target, square[i]);
  }
}

/// As copy_into_strips, for a matrix with any strides. The padding of each row's last vector is unspecified.
template <class T>
JUTE_ROUTINE void pack(Accumulator<T>* to, Int row_stride, Int strip_stride, Matrix<const T> from, Int rows,
                       Int columns) {
  if (from.column_stride == 1) return copy_into_strips(to, row_stride, strip_stride, from, rows, columns);
  for (Int column = 0; column < columns; column += kWidth<T>) {
    const Matrix<Accumulator<T>> part{to + (column / kTileColumns<T> * strip_stride) + (column % kTileColumns<T>),
                                      row_stride};
    const Int count = min(kWidth<T>, columns - column);
    if (from.row_stride == 1 && rows >= kWidth<T>) {
      transpose_columns(part, from.from(0, column), rows, count);
      continue;
    }
    for (Int row = 0; row < rows; ++row) {
      write(part.at(row, 0), Accumulators<T>{});
      for (Int i = 0; i < count; ++i) *part.at(row, i) = load_one(from.at(row, column + i))[0];
    }
  }
}

/// These two halve the depth of a packed operand whose values are bfloat16, in place: each element then holds two
/// steps. An odd depth is padded with a zero.
JUTE_INLINE void pair_rows(f32* strip, Int depth) {
  for (Int k = 0; k < depth; k += 2) {
#pragma unroll
    for (int j = 0; j < kTileColumns<f32>; j += kLanes) {
      const f32* const even = strip + (k * kTileColumns<f32>)+j;
      const U32 odd = k + 1 < depth ? read<U32>(even + kTileColumns<f32>) : U32{};
      write(strip + (k / 2 * kTileColumns<f32>)+j, (read<U32>(even) >> 16) | odd);
    }
  }
}
JUTE_INLINE void pair_columns(f32* row, Int depth) {
  row[depth] = 0;
  for (Int k = 0; k < depth; k += kLanes) write(row + (k / 2), __builtin_convertvector(read<U32>(row + k) >> 16, U16));
}

}  // namespace jute::kernel
