/// Attention's products by plain multiply-adds, for any dtype and any width of head.
#pragma once

#include "codegen_templates/cuda/heavy/attention_scores.cuh"
#include "codegen_templates/cuda/heavy/tile.cuh"

namespace jute::kernel::heavy {

/// A block sums kWidth columns of the results. Wider heads take more blocks, and each of them computes the scores
/// again. The whole block must make each call.
template <class T, int kWidth>
class PlainTiles {
 public:
  using Element = T;
  using Acc = Value<T>;
  static constexpr int kRows = kPlainTileRows, kOthers = kPlainTileRows, kColumns = kWidth;
  using Scores = Tile<Acc, kRows, kOthers>;
  using Sums = Tile<Acc, kRows, kColumns>;

  /// The block owns the rows `own`, and will walk over `others`.
  JUTE_INLINE PlainTiles(const Factors<T>& factors, const Range& own, const Range& /*others*/)
      : factors_(factors), own_(own) {}

  static JUTE_INLINE Range take_columns(Int& task, const Cut& columns) { return take_part(task, columns); }
  static JUTE_INLINE Acc exponential(Acc x) { return exp(x); }

  /// Moves on to `tile` of the other side. Returns whether the calling thread must work on it.
  JUTE_INLINE bool advance(const Range& tile, const Visible& /*visible*/) {
    tile_ = tile;
    return true;
  }

  /// Returns the dot product of each own row of `factor` with each of the tile's.
  JUTE_INLINE Scores dots(Factor factor) const {
    using Lines = Stream<Acc, kRows, Strided<T>>;
    const Rows<T>&own = factors_.own[factor], &other = factors_.other[factor];
    Scores scores;
    scores.add(Lines({own.data, own.stride, 1}, left_panel(), own_.begin, own_.end, true),
               Lines({other.data, other.stride, 1}, right_panel(), tile_.begin, tile_.end, true), 0, own.width,
               own_.end - own_.begin);
    return scores;
  }

  /// Adds `weights` times the tile's rows of `factor` to `sums`. A call of `dots` must come between any two calls of
  /// this: its barriers keep the weights' panel from being overwritten while it is read. With `hides_keys`, a weight of
  /// 0 skips its row, even if that row holds an infinity or NaN.
  JUTE_INLINE void add_weighted(Sums& sums, const Scores& weights, Factor factor, const Range& columns,
                                bool hides_keys) const {
    const Rows<T>& other = factors_.other[factor];
    if (hides_keys && !is_finite(other, columns)) return add_rows_with_weight(sums, weights, other, columns);
    const Strided<T> source{other.data + (tile_.begin * other.stride), 1, other.stride};
    sums.add(weights.write_to(weights_panel()),
             Stream<Acc, kColumns, Strided<T>>(source, right_panel(), columns.begin, columns.end, false), 0,
             tile_.end - tile_.begin, own_.end - own_.begin);
  }

 private:
  static JUTE_INLINE Acc* weights_panel() { return reinterpret_cast<Acc*>(shared_memory()); }
  static JUTE_INLINE Acc* left_panel() { return weights_panel() + kPanelSize<kOthers, kRows>; }
  static JUTE_INLINE Acc* right_panel() { return left_panel() + kPanelSize<kSlabDepth, kRows>; }

  JUTE_INLINE bool is_finite(const Rows<T>& other, const Range& columns) const {
    const Int column = columns.begin + (threadIdx.x % kColumns);
    Acc zero = 0;
#pragma unroll 1
    for (Int row = tile_.begin + (threadIdx.x / kColumns); row < tile_.end; row += kThreads / kColumns) {
      if (column < columns.end) zero += decode(other.data[(row * other.stride) + column]) * Acc{0};
    }
    return __syncthreads_or(zero != 0) == 0;
  }

  /// The slow form of add_weighted, which skips each weight of 0.
  JUTE_INLINE void add_rows_with_weight(Sums& sums, const Scores& weights, const Rows<T>& other,
                                        const Range& columns) const {
    const Acc* panel = weights.write_to(weights_panel()).panel;
    __syncthreads();
#pragma unroll 1
    for (Int row = tile_.begin; row < tile_.end; ++row, panel += kPanelSize<1, kRows>) {
      const T* values = other.data + (row * other.stride) + columns.begin;
      Sums::each([&](int i, int j) {
        const Acc weight = panel[Sums::row(i)];
        if (weight == 0 || Sums::column(j) >= columns.end - columns.begin) return;
        sums.sums[i][j] = multiply_add(weight, decode(values[Sums::column(j)]), sums.sums[i][j]);
      });
    }
  }

  Factors<T> factors_;
  Range own_, tile_ = {};
};

}  // namespace jute::kernel::heavy
