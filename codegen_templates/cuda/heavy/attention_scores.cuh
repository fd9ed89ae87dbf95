/// What attention and its gradient do with a tile of scores, whichever way it was multiplied.
///
/// A block owns a tile of rows of one side, queries or keys, and walks over the other side a tile at a time. Its
/// products come from a class of tiles: PlainTiles or TensorTiles, which have the same members.
#pragma once

#include "codegen_templates/cuda/half.cuh"
#include "codegen_templates/cuda/heavy/task.cuh"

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

  template <class T, class Strides>
  JUTE_INLINE const T* of(const T* operand, const Strides& strides) const {
    return operand + (batch * strides.batch) + (head * strides.head);
  }
};

/// One head of an operand. Each row is `width` dense elements.
template <class T>
struct Rows {
  const T* data;
  Int stride, width;
};

/// Each side has a scoring factor, the query or the key, and a weighing factor, the upstream gradient or the value.
enum Factor { kScoring, kWeighing };

/// Both sides' rows, by Factor. The forward pass has no own weighing factor, and leaves it null.
template <class T>
struct Factors {
  Rows<T> own[2], other[2];
};

/// What the gradient needs to know of one query. A weight is exp(score - shift) * normalizer, and `mean` is the
/// weighted mean of the weights' gradients.
template <class Acc>
struct alignas(kSummarySize * sizeof(Acc)) QuerySummary {
  Acc shift, normalizer, mean;
};

/// A set of a thread's scores is a word with a bit for each.
template <class Scores>
JUTE_INLINE u32 bit_of(int i, int j) {
  static_assert(Scores::kOwnRows * Scores::kOwnColumns <= 32);
  return 1U << ((j * Scores::kOwnRows) + i);
}

template <class Scores, class Acc>
JUTE_INLINE void replace(Scores& scores, u32 set, Acc value) {
  if (set == 0) return;
  Scores::each(
      [&](int i, int j) { scores.sums[i][j] = (set & bit_of<Scores>(i, j)) != 0 ? value : scores.sums[i][j]; });
}

/// Tells which scores of a tile are in range and allowed by the causal order. It keeps only small ints, so that the
/// test takes few registers.
class Visible {
 public:
  /// With `order` 1 a row sees no later column, with -1 no earlier column, and with 0 every column.
  JUTE_INLINE Visible(const Range& rows, const Range& columns, int order)
      : rows_(int(rows.end - rows.begin)),
        columns_(int(columns.end - columns.begin)),
        order_(order),
        lead_(int(minimum<Int>(order * (rows.begin - columns.begin), kTensorTileRows))) {}

  /// Whether any score is visible in the tile's rows from `first` to `last`.
  JUTE_INLINE bool has_any(int first, int last) const {
    return first < rows_ && (is_in_order(last, 0) || is_in_order(first, columns_ - 1));
  }

  /// Returns the set of the thread's scores that are not visible.
  template <class Scores>
  JUTE_INLINE u32 hidden() const {
    const int top = Scores::row(0), bottom = Scores::row(Scores::kOwnRows - 1);
    if (has(top, Scores::column(Scores::kOwnColumns - 1)) && has(bottom, Scores::column(0))) return 0;
    u32 set = 0;
    Scores::each([&](int i, int j) { set |= has(Scores::row(i), Scores::column(j)) ? 0 : bit_of<Scores>(i, j); });
    return set;
  }

 private:
  JUTE_INLINE bool is_in_order(int row, int column) const { return order_ * (column - row) <= lead_; }
  JUTE_INLINE bool has(int row, int column) const {
    return row < rows_ && column < columns_ && is_in_order(row, column);
  }

  int rows_, columns_, order_, lead_;
};

/// One head of a mask, whose rows run along the own side. `data` is null if there is no mask.
template <class Acc>
struct Mask {
  const Acc* data;
  Int row_stride, column_stride;
  Acc highest_fill;

  JUTE_INLINE Mask(const Acc* mask, const MaskStrides& strides, const Head& head, double highest_fill)
      : data(mask == nullptr ? mask : head.of(mask, strides)),
        row_stride(strides.row),
        column_stride(strides.column),
        highest_fill(Acc(highest_fill)) {}
};

/// Scales the scores of `rows` and `columns`, applies the mask, and sets the `hidden` ones to minus infinity. Returns
/// the set of those that the mask replaced.
template <class Scores, class Acc>
JUTE_INLINE u32 finish_scores(Scores& scores, Acc scale, u32 hidden, const Mask<Acc>& mask, const Range& rows,
                              const Range& columns) {
  Scores::each([&](int i, int j) { scores.sums[i][j] *= scale; });
  replace(scores, hidden, minus_infinity<Acc>());
  if (mask.data == nullptr) return 0;
  const Acc* corner = mask.data + ((rows.begin + Scores::row(0)) * mask.row_stride) +
                      ((columns.begin + Scores::column(0)) * mask.column_stride);
  u32 filled = 0;
  Scores::each([&](int i, int j) {
    const Acc* place = corner + ((Scores::row(i) - Scores::row(0)) * mask.row_stride) +
                       ((Scores::column(j) - Scores::column(0)) * mask.column_stride);
    const Acc bias = (hidden & bit_of<Scores>(i, j)) != 0 ? Acc{0} : *place;
    scores.sums[i][j] = bias <= mask.highest_fill ? bias : scores.sums[i][j] + bias;
    filled |= bias <= mask.highest_fill ? bit_of<Scores>(i, j) : 0;
  });
  return filled;
}

/// Writes `sums` to `rows` and `columns` of a dense matrix that is `width` wide.
template <class T, class Sums>
JUTE_INLINE void store_sums(T* matrix, Int width, const Sums& sums, const Range& rows, const Range& columns) {
  Sums::each([&](int i, int j) {
    const Int row = rows.begin + Sums::row(i), column = columns.begin + Sums::column(j);
    if (row < rows.end && column < columns.end) matrix[(row * width) + column] = encode<T>(sums.sums[i][j]);
  });
}

}  // namespace jute::kernel::heavy
