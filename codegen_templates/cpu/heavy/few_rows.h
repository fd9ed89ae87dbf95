/// Products with few rows, whose time goes into reading the right operand. They read it once, unpacked, in long runs.
///
/// add_rows and dot_rows add to `sums`. Both need `left` to be dense along its rows, and add_rows needs `sums` to be.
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

/// Sums the lanes of each of kCount vectors, into consecutive lanes of `to`. It overwrites the vectors.
template <int kCount, class V, int kTerms = kLanesOf<V>>
JUTE_INLINE void sum_each(V* to, V* vectors) {
#pragma unroll
  for (int i = 0; i < kCount; i += 2) {
    const V a = vectors[i];
    const V b = vectors[kCount > 1 ? i + 1 : i];
    (kTerms > 2 ? vectors : to)[i / 2] =
        shuffle<[](int lane) { return 2 * lane; }>(a, b) + shuffle<[](int lane) { return (2 * lane) + 1; }>(a, b);
  }
  if constexpr (kTerms > 2) sum_each<(kCount + 1) / 2, V, kTerms / 2>(to, vectors);
}

/// sums += left * right, for a right operand that is dense along its columns.
template <class T>
JUTE_ROUTINE void dot_rows(Matrix<Accumulator<T>> sums, Matrix<const Accumulator<T>> left, Matrix<const T> right,
                           Int rows, Int columns, Int depth) {
  using V = Accumulators<T>;
  const Int whole = depth & -kWidth<T>;

  // Each run takes its own stretch of the columns, since a hardware prefetcher follows only one run in a page. An odd
  // length keeps the runs in different cache sets.
  const Int stretch = ((columns + kRuns - 1) / kRuns) | (columns > kRuns * kRuns ? 1 : 0);
  for (Int column = 0; column < stretch; ++column) {
    const T* runs[kRuns];
#pragma unroll
    for (int j = 0; j < kRuns; ++j) runs[j] = right.at(0, min(column + (j * stretch), columns - 1));
    for (Int row = 0; row < rows; ++row) {
      const Accumulator<T>* const factors = left.at(row, 0);
      V dots[kRuns];
#pragma unroll
      for (int j = 0; j < kRuns; ++j) dots[j] = V{};
      for (Int k = 0; k < whole; k += kWidth<T>) {
        const V factor = load_widened(factors + k);
#pragma unroll
        for (int j = 0; j < kRuns; ++j) dots[j] = fma(factor, load_widened(runs[j] + k), dots[j]);
      }
      if (whole < depth) {
        const V factor = load_widened(factors + whole, depth - whole);
#pragma unroll
        for (int j = 0; j < kRuns; ++j) dots[j] = fma(factor, load_widened(runs[j] + whole, depth - whole), dots[j]);
      }
      V totals[kRuns];
      sum_each<kRuns>(totals, dots);
      const auto* total = reinterpret_cast<const Accumulator<T>*>(totals);
      for (Int j = column; j < columns; j += stretch) *sums.at(row, j) += *total++;
    }
  }
}

}  // namespace jute::kernel
