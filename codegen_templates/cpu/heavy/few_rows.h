/// Products with few rows, whose time goes into reading the right operand. They read it once, unpacked, in long runs.
///
/// add_rows and dot_rows add to `sums`, and need `sums` and `left` to be dense along their rows.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"

namespace jute::kernel {

/// How many rows or columns of the right operand are read side by side: enough to keep the adders and the memory busy.
constexpr int kRuns = 8;

/// Adds to `sums` kCount rows of `right`, each times its factor. `columns` must be whole vectors.
template <int kCount, class T>
JUTE_INLINE void add_scaled_rows(Accumulator<T>* sums, const Accumulator<T>* factors, const T* right, Int stride,
                                 Int columns) {
  using V = Accumulators<T>;
  V factor[kCount];
#pragma unroll
  for (int k = 0; k < kCount; ++k) factor[k] = factors[k];
  for (Int column = 0; column < columns; column += kWidth<T>) {
    V sum = factor[0] * load_widened(right + column);
#pragma unroll
    for (int k = 1; k < kCount; ++k) sum = fma(factor[k], load_widened(right + (k * stride) + column), sum);
    write(sums + column, load_widened(sums + column) + sum);
  }
}

/// sums += left * right, for a right operand that is dense along its rows.
template <class T>
JUTE_ROUTINE void add_rows(Matrix<Accumulator<T>> sums, Matrix<const Accumulator<T>> left, Matrix<const T> right,
                           Int rows, Int columns, Int depth) {
  using V = Accumulators<T>;
  const Int whole = columns & -kWidth<T>;
  for (Int k = 0; k < depth;) {
    const Int count = depth - k >= kRuns ? kRuns : 1;
    for (Int row = 0; row < rows; ++row) {
      const Accumulator<T>* const factors = left.at(row, k);
      if (count == kRuns) {
        add_scaled_rows<kRuns>(sums.at(row, 0), factors, right.at(k, 0), right.row_stride, whole);
      } else {
        add_scaled_rows<1>(sums.at(row, 0), factors, right.at(k, 0), right.row_stride, whole);
      }
      if (whole == columns) continue;
      V sum = factors[0] * load_widened(right.at(k, whole), columns - whole);
      for (Int i = 1; i < count; ++i) {
        sum = fma(V(factors[i]), load_widened(right.at(k + i, whole), columns - whole), sum);
      }
      write_part(sums.at(row, whole), load_widened(sums.at(row, whole), columns - whole) + sum, columns - whole);
    }
    k += count;
  }
}

/// sums += left * right, for a right operand that is dense along its columns.
template <class T>
JUTE_ROUTINE void dot_rows(Matrix<Accumulator<T>> sums, Matrix<const Accumulator<T>> left, Matrix<const T> right,
                           Int rows, Int columns, Int depth) {
  using V = Accumulators<T>;
  const Int whole = depth & -kWidth<T>;
  const Int ahead = kRuns * right.column_stride;  // The runs are too short for the hardware prefetcher.
  for (Int column = 0; column < columns; column += kRuns) {
    const Int count = min(kRuns, columns - column);
    const T* runs[kRuns];
#pragma unroll
    for (int j = 0; j < kRuns; ++j) runs[j] = right.at(0, column + min(j, count - 1));
    for (Int row = 0; row < rows; ++row) {
      const Accumulator<T>* const factors = left.at(row, 0);
      V dots[kRuns];
#pragma unroll
      for (int j = 0; j < kRuns; ++j) dots[j] = V{};
      for (Int k = 0; k < whole; k += kWidth<T>) {
        const V factor = load_widened(factors + k);
#pragma unroll
        for (int j = 0; j < kRuns; ++j) {
          dots[j] = fma(factor, load_widened(runs[j] + k), dots[j]);
          prefetch_to_l2(runs[j] + k + ahead);
        }
      }
      V spilled[kRuns];
#pragma unroll
      for (int j = 0; j < kRuns; ++j) spilled[j] = dots[j];
      for (Int j = 0; j < count; ++j) {
        V dot = spilled[j];
        if (whole < depth) {
          dot = fma(load_widened(factors + whole, depth - whole),
                    load_widened(right.at(whole, column + j), depth - whole), dot);
        }
        *sums.at(row, column + j) += sum_lanes(dot);
      }
    }
  }
}

}  // namespace jute::kernel
