/// What attention and its gradient share: the product that gives scores, and the product with the weights.
#pragma once

#include "codegen_templates/cuda/heavy/tile.cuh"

namespace jute::kernel::heavy {

template <class Acc>
JUTE_INLINE Acc minus_infinity() {
  return bit_cast<f32>(0xFF800000U);
}

/// Returns what to subtract from scores before exp. A query that has seen no key yet gets weights of 0, not NaN.
template <class Acc>
JUTE_INLINE Acc finite_shift(Acc largest) {
  return largest == minus_infinity<Acc>() ? Acc{0} : largest;
}

struct Head {
  Int batch, head;

  JUTE_INLINE Head(Int number, const Divisor& heads) : batch(number) { head = take_digit(batch, heads); }

  template <class Acc, class Strides>
  JUTE_INLINE const Acc* of(const Acc* operand, const Strides& strides) const {
    return operand + (batch * strides.batch) + (head * strides.head);
  }
};

/// The rows of one head of an operand, from `first` up to `end`. Each is dense.
template <class Acc>
struct Rows {
  const Acc* data;
  Int stride, first, end;
};

/// Tells which scores of a tile are in range and allowed by the causal order. It keeps only small ints, so that the
/// test takes few registers.
class Visible {
 public:
  /// With `order` 1 a row sees no later column, with -1 no earlier column, and with 0 every column.
  JUTE_INLINE Visible(const Range& rows, Int first_column, Int end_column, int order)
      : rows_(int(rows.end - rows.begin)),
        columns_(int(end_column - first_column)),
        order_(order),
        lead_(int(minimum<Int>(order * (rows.begin - first_column), kAttentionTile))) {}

  /// Calls visit(i, j, is visible) for each of the thread's scores.
  template <class Scores, class Visit>
  JUTE_INLINE void each(const Scores& /*scores*/, Visit visit) const {
    Scores::each([&](int i, int j) {
      const int row = Scores::row(i), column = Scores::column(j);
      visit(i, j, row < rows_ && column < columns_ && order_ * (column - row) <= lead_);
    });
  }

 private:
  int rows_, columns_, order_, lead_;
};

/// A block sums kColumns columns of the results. Wider heads take more blocks, and each of them computes the scores
/// again.
template <class Acc, int kColumns>
struct AttentionTiles {
  using Scores = Tile<Acc, kAttentionTile, kAttentionTile>;
  using Sums = Tile<Acc, kAttentionTile, kColumns>;

  static JUTE_INLINE Acc* weights_panel() { return reinterpret_cast<Acc*>(shared_memory()); }
  static JUTE_INLINE Acc* left_panel() { return weights_panel() + kPanelSize<kAttentionTile, kAttentionTile>; }
  static JUTE_INLINE Acc* right_panel() { return left_panel() + kPanelSize<kSlabDepth, kAttentionTile>; }

  /// Returns the dot product of each row of `own` with each row of `other`.
  static JUTE_INLINE Scores dots(const Rows<Acc>& own, const Rows<Acc>& other, Int depth) {
    using Lines = Stream<Acc, kAttentionTile, Strided<Acc>>;
    Scores scores;
    scores.add(Lines({own.data, own.stride, 1}, left_panel(), own.first, own.end, true),
               Lines({other.data, other.stride, 1}, right_panel(), other.first, other.end, true), 0, depth,
               own.end - own.first);
    return scores;
  }

  /// Scales the scores, applies the mask if there is one, and sets invisible scores to minus infinity. Returns a bit
  /// for each of the thread's scores that the mask replaced.
  static JUTE_INLINE u32 finish_scores(Scores& scores, Acc scale, Acc highest_fill, const Visible& visible,
                                       const Acc* mask, const MaskStrides& strides, const Head& head, Int first_row,
                                       Int first_column) {
    visible.each(scores, [&](int i, int j, bool counts) {
      scores.sums[i][j] = counts ? scores.sums[i][j] * scale : minus_infinity<Acc>();
    });
    if (mask == nullptr) return 0;
    const Acc* corner = head.of(mask, strides) + ((first_row + Scores::row(0)) * strides.row) +
                        ((first_column + Scores::column(0)) * strides.column);
    u32 filled = 0;
    visible.each(scores, [&](int i, int j, bool counts) {
      if (!counts) return;
      const Acc bias = corner[(i * strides.row) + (j * strides.column)];
      scores.sums[i][j] = bias <= highest_fill ? bias : scores.sums[i][j] + bias;
      filled |= bias <= highest_fill ? bit_of(i, j) : 0;
    });
    return filled;
  }

  static JUTE_INLINE u32 bit_of(int i, int j) {
    static_assert(sizeof(Scores::sums) / sizeof(Acc) <= 32);
    return 1U << ((j * Scores::kOwnRows) + i);
  }

  /// Adds `weights` times the rows of `other` to `sums`. A call of `dots` must come between any two calls of this: its
  /// barriers keep the weights' panel from being overwritten while it is read. With `hides_keys`, a weight of 0 skips
  /// its row, even if that row holds an infinity or NaN.
  static JUTE_INLINE void add_weighted(Sums& sums, const Scores& weights, const Rows<Acc>& other, const Range& columns,
                                       Int live_rows, bool hides_keys) {
    if (hides_keys && !is_finite(other, columns)) return add_rows_with_weight(sums, weights, other, columns);
    const Strided<Acc> source{other.data + (other.first * other.stride), 1, other.stride};
    sums.add(weights.write_to(weights_panel()),
             Stream<Acc, kColumns, Strided<Acc>>(source, right_panel(), columns.begin, columns.end, false), 0,
             other.end - other.first, live_rows);
  }

  /// Whether all of `columns` of `rows` are finite. The whole block must call it.
  static JUTE_INLINE bool is_finite(const Rows<Acc>& rows, const Range& columns) {
    const Int column = columns.begin + (threadIdx.x % kColumns);
    Acc zero = 0;
#pragma unroll 1
    for (Int row = rows.first + (threadIdx.x / kColumns); row < rows.end; row += kThreads / kColumns) {
      if (column < columns.end) zero += rows.data[(row * rows.stride) + column] * Acc{0};
    }
    return __syncthreads_or(zero != 0) == 0;
  }

  /// The slow form of add_weighted, which skips each weight of 0.
  static JUTE_INLINE void add_rows_with_weight(Sums& sums, const Scores& weights, const Rows<Acc>& other,
                                               const Range& columns) {
    const Acc* panel = weights.write_to(weights_panel()).panel;
    __syncthreads();
#pragma unroll 1
    for (Int row = other.first; row < other.end; ++row, panel += kPanelSize<1, kAttentionTile>) {
      const Acc* values = other.data + (row * other.stride) + columns.begin;
      Sums::each([&](int i, int j) {
        const Acc weight = panel[Sums::row(i)];
        if (weight == 0 || Sums::column(j) >= columns.end - columns.begin) return;
        sums.sums[i][j] = multiply_add(weight, values[Sums::column(j)], sums.sums[i][j]);
      });
    }
  }

  /// Writes `sums` to `rows` and `columns` of a dense matrix that is `width` wide.
  static JUTE_INLINE void store(Acc* matrix, Int width, const Sums& sums, const Range& rows, const Range& columns) {
    Sums::each([&](int i, int j) {
      const Int row = rows.begin + Sums::row(i), column = columns.begin + Sums::column(j);
      if (row < rows.end && column < columns.end) matrix[(row * width) + column] = sums.sums[i][j];
    });
  }
};

}  // namespace jute::kernel::heavy
