/// What the schedules in jit/cuda/heavy/ and their kernels must agree on. Both compile this file.
///
/// A heavy kernel's words are its addresses and then its plan. Its grid has one axis, of blocks of kThreads.
#pragma once

namespace jute::cuda_abi {

using Int = long long;

inline constexpr int kThreads = 256;

/// For 0 <= n < 2^63, n / size is (the high word of n * multiplier, plus n) >> shift.
struct Divisor {
  Int size, multiplier, shift;
};

/// `extent` cut into `parts` of `size`, of which the last may be shorter.
struct Cut {
  Int extent, size;
  Divisor parts;
};

/// A copy into dense memory. Its addresses are source and result.
struct CopyParams {
  struct Axis {
    Divisor size;
    Int stride;
  };

  Int count, rank;
  /// Innermost first.
  Axis axes[24];
};

/// A tile takes in this much of a product's depth at a time.
inline constexpr int kSlabDepth = 16;

/// The elements of shared memory that hold `depth` steps of `lines` rows or columns. The padding spreads a line over
/// the banks, and keeps groups of four aligned.
template <int kDepth, int kLines>
inline constexpr int kPanelSize = kDepth * (kLines + 4);

inline constexpr int kTileRows = 128, kTileColumns = 64;

/// A number in a mixed radix, which names a place in two of a contraction's three tensors.
struct Side {
  struct Digit {
    Divisor size;
    Int first_stride, second_stride;
    /// How far a step moves along the window's axis, if the digit has one.
    Int reach;
  };

  Int count;
  /// Innermost first. A pixel's are its spatial axes and then the image; a tap's are the channel and then those axes.
  Digit digits[4];
};

enum class ContractionMode : Int {
  tiles,
  /// A thread for each result, where a tile would be mostly padding.
  elements,
  /// Adds the partial sums, if the depth was cut.
  add_partials,
};

/// result[batch, row, column] is the sum over the depth of left[batch, row, depth] * right[batch, depth, column].
/// Its addresses are left, right, result and the partial sums [part of the depth, row, batch, column].
struct ContractionParams {
  ContractionMode mode;
  /// Their strides are of left and result, of right and result, and of left and right.
  Side rows, columns, depth;
  Divisor batches;
  Int left_batch_stride, right_batch_stride, result_batch_stride;
  /// The left operand is 0 unless, on each of its windowed axes, 0 <= origin + the reach of row and depth < extent.
  Int origins[3], extents[3];
  /// Whether neighbouring threads should read along the depth.
  Int left_along_depth, right_along_depth;
  Divisor row_tiles, column_tiles;
  Cut depth_cut;
};

/// A block takes this many queries and keys at a time.
inline constexpr int kAttentionTile = 64;

struct HeadStrides {
  Int batch, head, row;
};

struct MaskStrides {
  Int batch, head, row, column;
};

/// Its addresses are query, key, value, mask, result and the partial results. Where the keys are cut, each part gives
/// a whole result, and a second Call merges them.
struct AttentionParams {
  Int merges;
  HeadStrides query, key, value;
  MaskStrides mask;
  Divisor heads, all_heads, value_depth;
  Int depth;
  Cut queries, keys, value_columns;
  /// The last says that a mask or the causal order hides some keys, as Masking::hides does.
  Int causal, hides_keys;
  double scale, highest_fill;
  /// What the weights of a query that sees no key are: 0 or NaN.
  double weight_without_keys;
  /// A power of 2 by which the weights of all keys add up to at most 1, so that no sum of finite values overflows.
  double weight_unit;
};

enum class GradientMode : Int { means, queries, keys };

/// The gradient is symmetric. A block owns a tile of one side, queries or keys, and walks over the other. Each side has
/// a factor of the scores (query, key) and one of the weights' gradient (upstream, value).
///
/// Its addresses are own and other scoring factors, own and other weighing factors, mask, statistics, the means, and
/// the gradients of the own factors. The first stage finds each query's mean weight gradient, which is upstream .
/// output: there the output stands as the other weighing factor.
struct AttentionGradientParams {
  GradientMode mode;
  HeadStrides own_scoring, other_scoring, own_weighing, other_weighing, statistics;
  /// Its rows are the own side.
  MaskStrides mask;
  Divisor heads, queries;
  Int all_heads, depth, value_depth, others;
  Cut own, columns;
  Int causal, hides_keys;
  double scale, highest_fill;
};

/// Its addresses are source, result and the totals [outer, part of the length, inner]. Where the length is cut, a first
/// Call finds each part's total, a second scans those in place, and a third starts each part from them.
struct ScanParams {
  Int finds_totals, scans_totals;
  /// Whether a warp runs along each row. Otherwise a thread does.
  Int by_warps;
  Int outer;
  Cut length;
  Divisor inner;
  /// The bits of the element that changes no other.
  Int identity;
};

/// A block sorts this many keys in shared memory, and a thread merges this many.
inline constexpr int kSortedByBlock = 2048, kMergedByThread = 8;

/// Its addresses are keys, result, and the sorted runs [row, run, room] that it reads and that it writes.
///
/// The first Call sorts each part of a row into a run. Each later one merges pairs of runs. The last writes the result.
struct SortParams {
  Int rows, row_stride, count, descending;
  /// The size of a part is a power of two.
  Cut length;
  /// The logarithms of that size, and of the power of two that `count` fits in.
  Int part_bits, kept_bits;
  /// How many keys each run that is read stands for, and how many such runs a row has. 0 in the first Call.
  Int run_length, runs;
  Divisor pairs;
  Cut pieces;
  Int is_last;
};

/// A sort of bools, with a warp for each part of a row. Its addresses are keys, result and the tallies [row, part],
/// which a first Call finds and a scan adds up.
struct PartitionParams {
  Int finds_tallies;
  Int rows, row_stride, count, descending;
  Cut length;
};

}  // namespace jute::cuda_abi
