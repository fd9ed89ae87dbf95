/// Attention's products on tensor cores, in TF32. That holds float16 and bfloat16 exactly, and rounds float32.
///
/// Each warp owns 16 rows, so its weights never leave its registers. Both operands of a product may take the depth in
/// any one order. Each product here picks the order in which a thread has its elements at hand.
#pragma once

#include "codegen_templates/cuda/heavy/attention_patch.cuh"

namespace jute::kernel::heavy {

/// One thread's part of a tile of sums, as `multiply_fragments` lays it out: two rows, and pairs of columns.
template <int kColumns>
struct FragmentTile {
  static constexpr int kOwnRows = 2, kOwnColumns = kColumns / 4, kWarpRows = 16;

  f32 sums[kOwnRows][kOwnColumns] = {};

  static JUTE_INLINE int first_row_of_warp() { return int(threadIdx.x / kWarp) * kWarpRows; }
  static JUTE_INLINE int row(int i) { return first_row_of_warp() + (lane() / 4) + (8 * i); }
  static JUTE_INLINE int column(int j) { return (lane() % 4 * 2) + (j / 2 * 8) + (j % 2); }

  template <class Visit>
  static JUTE_INLINE void each(Visit visit) {
#pragma unroll
    for (int n = 0; n < kOwnRows * kOwnColumns; ++n) visit(n / kOwnColumns, n % kOwnColumns);
  }

  /// Combines `value` across the four threads that share this thread's rows. The whole warp must call it.
  template <class Combine>
  static JUTE_INLINE f32 reduce_row(f32 value, Combine combine) {
    value = combine(value, shuffle_xor(value, 1));
    return combine(value, shuffle_xor(value, 2));
  }

  /// Adds one product to the eight columns from 8 * `group` on.
  JUTE_INLINE void add(int group, const f32 (&left)[4], f32 first_right, f32 second_right) {
    const int j = 2 * group;
    multiply_fragments(sums[0][j], sums[0][j + 1], sums[1][j], sums[1][j + 1], left, {first_right, second_right});
  }
};

/// As PlainTiles, for heads of at most kWidth. The whole block must call `advance`, and the whole warp the rest.
///
/// Shared memory holds a panel for each factor of the other side's tile, and then the own factors.
template <class T, int kWidth>
class TensorTiles {
 public:
  using Element = T;
  using Acc = f32;
  static constexpr int kRows = kTensorTileRows, kOthers = kTensorPanelRows, kColumns = kWidth;
  using Scores = FragmentTile<kOthers>;
  using Sums = FragmentTile<kColumns>;
  static_assert(kRows == Scores::kWarpRows * kThreads / kWarp);

  JUTE_INLINE TensorTiles(const Factors<T>& factors, const Range& own, const Range& others)
      : factors_(factors), end_(others.end) {
    fetch(others.begin);
    hold(kScoring, own);
    if (factors.own[kWeighing].data != nullptr) hold(kWeighing, own);
  }

  /// A block takes all columns. The compiler saves registers by knowing that.
  static JUTE_INLINE Range take_columns(Int& /*task*/, const Cut& columns) { return {0, 0, columns.extent}; }
  /// Its error is far below that of rounding the weights to TF32.
  static JUTE_INLINE f32 exponential(f32 x) { return quick_exp(x); }

  /// The next tile is loaded while this one is multiplied. A warp that sees none of this one has no work.
  JUTE_INLINE bool advance(const Range& tile, const Visible& visible) {
    __syncthreads();
    const f32 zero = publish(kScoring) + publish(kWeighing);
    is_finite_ = __syncthreads_or(zero != 0) == 0;
    if (tile.end < end_) fetch(tile.end);
    const int first = Scores::first_row_of_warp();
    return visible.has_any(first, first + Scores::kWarpRows - 1);
  }

  JUTE_INLINE Scores dots(Factor factor) const {
    Scores scores;
    const f32* right = panel(factor) + (lane() / 4 * kStride) + depth_of(0);
    const Pack<T, 4>* left = held(factor);
#pragma unroll 1
    for (int depth = 0; depth < int(factors_.own[factor].width); depth += kRun, right += kRun, left += 4 * kThreads) {
#pragma unroll
      for (int step = 0; step < 4; step += 2) {
        f32 fragments[2][4];
#pragma unroll
        for (int n = 0; n < 2; ++n) {
          const Pack<T, 4> pack = left[(step + n) * kThreads];
#pragma unroll
          for (int k = 0; k < 4; ++k) fragments[n][k] = decode(pack.lanes[k]);
        }
#pragma unroll
        for (int group = 0; group < kOthers / 8; ++group) {
          const Pack<f32, 4> other = load_pack<4>(right + (8 * group * kStride) + (2 * step));
          scores.add(group, fragments[0], other.lanes[0], other.lanes[1]);
          scores.add(group, fragments[1], other.lanes[2], other.lanes[3]);
        }
      }
    }
    return scores;
  }

  /// The depth is the tile's rows. At each step a thread takes the two of them whose weights it holds.
  JUTE_INLINE void add_weighted(Sums& sums, const Scores& weights, Factor factor, const Range& /*columns*/,
                                bool hides_keys) const {
    if (hides_keys && !is_finite_) return add_rows_with_weight(sums, weights, factor);
    const f32* right = panel(factor) + (Scores::column(0) * kStride) + (lane() / 4);
#pragma unroll
    for (int j = 0; j < Scores::kOwnColumns; j += 2, right += 8 * kStride) {
      const f32 fragment[4] = {nearest_tf32(weights.sums[0][j]), nearest_tf32(weights.sums[1][j]),
                               nearest_tf32(weights.sums[0][j + 1]), nearest_tf32(weights.sums[1][j + 1])};
#pragma unroll
      for (int group = 0; group < kColumns / 8; ++group) {
        sums.add(group, fragment, right[8 * group], right[(8 * group) + kStride]);
      }
    }
  }

 private:
  /// With a panel's rows this far apart, neither product has a bank conflict.
  static constexpr int kStride = kWidth + kTensorPanelPadding;
  /// `dots` takes the depth in runs of four steps. A thread has eight neighbours of each run, two for each step.
  static constexpr int kRun = 32;

  static JUTE_INLINE int depth_of(int step) { return (step / 4 * kRun) + (lane() % 4 * 8) + (step % 4 * 2); }
  static JUTE_INLINE f32 rounded(f32 x) { return kIsSame<T, f32> ? nearest_tf32(x) : x; }

  static JUTE_INLINE f32* panel(int factor) {
    return reinterpret_cast<f32*>(shared_memory()) + (factor * kOthers * kStride);
  }

  /// Returns the thread's first left fragment of an own factor. Those of later steps follow, kThreads apart. No other
  /// thread touches them, so they need no barrier.
  static JUTE_INLINE Pack<T, 4>* held(Factor factor) {
    return reinterpret_cast<Pack<T, 4>*>(panel(2)) + (factor * kWidth / 8 * kThreads) + threadIdx.x;
  }

  JUTE_INLINE void hold(Factor factor, const Range& own) const {
    const Rows<T>& source = factors_.own[factor];
#pragma unroll 8
    for (int step = 0; step < kWidth / 8; ++step) {
      Pack<T, 4> fragment = {};
#pragma unroll
      for (int k = 0; k < 4; ++k) {
        const Int row = own.begin + Scores::row(k % 2);
        const int depth = depth_of(step) + (k / 2);
        if (row < own.end && depth < source.width) fragment.lanes[k] = source.data[(row * source.stride) + depth];
        if constexpr (kIsSame<T, f32>) fragment.lanes[k] = nearest_tf32(fragment.lanes[k]);
      }
      held(factor)[step * kThreads] = fragment;
    }
  }

  JUTE_INLINE void fetch(Int first) {
    fetched_[kScoring].load(factors_.other[kScoring], first, end_);
    fetched_[kWeighing].load(factors_.other[kWeighing], first, end_);
  }

  /// Writes the fetched rows to their panel. Returns 0 if all that this thread wrote is finite, and otherwise NaN.
  JUTE_INLINE f32 publish(Factor factor) const {
    f32 zero = 0;
    fetched_[factor].each([&](int row, int column, Pack<f32, 4> values) {
#pragma unroll
      for (f32& value : values.lanes) {
        value = rounded(value);
        zero = ::fmaf(value, 0.0F, zero);
      }
      *reinterpret_cast<Pack<f32, 4>*>(panel(factor) + (row * kStride) + column) = values;
    });
    return zero;
  }

  /// The slow form of add_weighted, which skips each weight of 0.
  static JUTE_INLINE void add_rows_with_weight(Sums& sums, const Scores& weights, Factor factor) {
#pragma unroll 1
    for (int row = 0; row < kOthers; ++row) {
      // One of the four threads holds each weight, and the others add 0 to it.
      f32 shares[Scores::kOwnRows] = {};
      Scores::each([&](int i, int j) { shares[i] = Scores::column(j) == row ? weights.sums[i][j] : shares[i]; });
#pragma unroll
      for (f32& share : shares) share = Scores::reduce_row(share, Add{});
      const f32* values = panel(factor) + (row * kStride);
      Sums::each([&](int i, int j) {
        if (shares[i] != 0) sums.sums[i][j] = ::fmaf(shares[i], values[Sums::column(j)], sums.sums[i][j]);
      });
    }
  }

  Factors<T> factors_;
  Int end_;
  Patch<T, kOthers, kWidth> fetched_[2];
  bool is_finite_ = true;
};

}  // namespace jute::kernel::heavy
