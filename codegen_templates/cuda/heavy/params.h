/// What the schedules in jit/cuda/heavy/ and their kernels must agree on. Both compile this file.
///
/// A heavy kernel is a struct that is laid over its Call's argument words: the addresses and then the params. Its grid
/// has one axis, of blocks of kThreads.
#pragma once

namespace jute::cuda_abi {

using Int = long long;

inline constexpr int kThreads = 256;

/// A divisor with the constants that divide by it. For 0 <= n < 2^63, n / size is (the high word of n * multiplier,
/// plus n) >> shift.
struct Divisor {
  Int size, multiplier, shift;
};

/// `extent` cut into `parts` of `size`, of which the last may be shorter.
struct Cut {
  Int extent, size;
  Divisor parts;
};

/// A copy into dense memory. The kernel's addresses are source and result.
struct CopyParams {
  struct Axis {
    Divisor size;
    Int stride;
  };

  Int count, rank;
  /// Innermost first.
  Axis axes[24];
};

/// A slab is the part of a product's depth that a tile loads at a time.
inline constexpr int kSlabDepth = 16;

/// The elements of a panel: shared memory for kDepth steps of kLines rows or columns. The padding spreads a line over
/// the banks, and keeps groups of four aligned.
template <int kDepth, int kLines>
inline constexpr int kPanelSize = kDepth * (kLines + 4);

inline constexpr int kTileRows = 128, kTileColumns = 64;

/// A contraction's rows, columns or depth. An index along it is a number in a mixed radix, whose digits give an offset
/// in two of the three tensors.
struct Side {
  struct Digit {
    Divisor size;
    Int first_stride, second_stride;
    /// How far one step of this digit moves along the window's axis, if it has such an axis.
    Int reach;
  };

  Int count;
  /// Innermost first. A pixel's digits are its spatial axes and then the image. A tap's are the channel and then the
  /// spatial axes.
  Digit digits[4];
};

/// What one Call of the contraction kernel does.
enum class ContractionMode : Int {
  tiles,
  /// A thread for each result, where a tile would be mostly padding.
  elements,
  /// Adds the partial sums, if the depth was cut.
  add_partials,
};

/// result[batch, row, column] is the sum over the depth of left[batch, row, depth] * right[batch, depth, column].
/// The kernel's addresses are left, right, result and the partial sums [part of the depth, row, batch, column].
struct ContractionParams {
  ContractionMode mode;
  /// The two strides of `rows` are for left and result, of `columns` for right and result, and of `depth` for left and
  /// right.
  Side rows, columns, depth;
  Divisor batches;
  Int left_batch_stride, right_batch_stride, result_batch_stride;
  /// The window's bounds. The left operand reads as 0 unless 0 <= origin + the row's reach + the depth's reach < extent
  /// on every axis of the window.
  Int origins[3], extents[3];
  /// Whether neighbouring threads should read along the depth.
  Int left_along_depth, right_along_depth;
  Divisor row_tiles, column_tiles;
  Cut depth_cut;
};

/// How many queries or keys a block of attention owns: with plain multiply-adds, and on tensor cores.
inline constexpr int kPlainTileRows = 64, kTensorTileRows = 128;
/// On tensor cores, the other side passes through panels of this many rows, each padded by a few elements.
inline constexpr int kTensorPanelRows = 32, kTensorPanelPadding = 4;

struct HeadStrides {
  Int batch, head, row;
};

struct MaskStrides {
  Int batch, head, row, column;
};

/// The kernel's addresses are query, key, value, mask, result, the partial results, and a library's output and
/// statistics. If the keys are cut, each part gives a partial result of full size, and a second Call merges them. If
/// the library's addresses are not null, a block takes over its results, and computes only where they are not finite.
struct AttentionParams {
  Int merges;
  HeadStrides query, key, value;
  MaskStrides mask;
  Divisor heads, all_heads, value_depth;
  Int depth;
  Cut queries, keys, value_columns;
  /// `hides_keys` says that the masking is Masking::hides, and that a mask or the causal order applies.
  Int causal, hides_keys;
  double scale, highest_fill;
  /// The weights of a query that sees no key: 0 or NaN.
  double weight_without_keys;
  /// A power of 2 that scales the unnormalised weights, so that they add up to at most 1. Then no weighted sum of
  /// finite values overflows.
  double weight_unit;
};

/// A query's summary takes the room of this many accumulators.
inline constexpr int kSummarySize = 4;

/// The kernel's addresses are output, statistics, upstream, the queries' summaries, and the output and statistics to be
/// written in a library's form. The last two may be null.
struct AttentionSummaryParams {
  HeadStrides output, statistics, upstream;
  Divisor heads, queries;
  Int all_heads, value_depth;
};

/// The gradient is symmetric in queries and keys. A block owns a tile of one side, and loops over the other side. Each
/// side has a scoring factor (query or key), whose product gives the scores, and a weighing factor (upstream or value),
/// whose product gives the weights' gradient.
///
/// The kernel's addresses are the own and the other scoring factor, the own and the other weighing factor, mask, the
/// queries' summaries, and the gradients of the two own factors.
struct AttentionGradientParams {
  Int owns_keys;
  /// Whether a library has written the gradients, so that a block computes only where they are not finite.
  Int repairs;
  HeadStrides own_scoring, other_scoring, own_weighing, other_weighing;
  /// The mask's rows run along the own side.
  MaskStrides mask;
  Divisor heads;
  Int depth, value_depth, others;
  Cut own, columns;
  Int causal, hides_keys;
  double scale, highest_fill;
};

/// The kernel's addresses are source, result and the totals [outer, part of the length, inner]. If the length is cut, a
/// first Call finds each part's total, a second scans the totals in place, and a third starts each part from them.
struct ScanParams {
  Int finds_totals, scans_totals;
  /// Whether a warp runs along each row. Otherwise a thread does.
  Int by_warps;
  Int outer;
  Cut length;
  Divisor inner;
  /// The bits of the combining operation's identity.
  Int identity;
};

/// A block sorts this many keys in shared memory, and a thread merges this many.
inline constexpr int kSortedByBlock = 2048, kMergedByThread = 8;

/// The kernel's addresses are keys, result, the sorted runs that it reads and those that it writes. Runs are laid out
/// as [row, run, entry]. The result is the indices of each row's first `count` keys.
///
/// The first Call sorts each part of a row into a run. Each later Call merges pairs of runs. The last writes the
/// result.
struct SortParams {
  Int rows, row_stride, count, descending;
  /// The size of a part is a power of two.
  Cut length;
  /// log2 of a part's size, and of `count` rounded up to a power of two.
  Int part_bits, kept_bits;
  /// How many keys each input run was sorted from, and how many input runs a row has. Both are 0 in the first Call.
  Int run_length, runs;
  Divisor pairs;
  Cut pieces;
  Int is_last;
};

/// A sort of bools, with a warp for each part of a row. The kernel's addresses are keys, result and the tallies [row,
/// part]. A first Call counts each part's keys that sort first, and a scan turns those counts into running totals.
struct PartitionParams {
  Int finds_tallies;
  Int rows, row_stride, count, descending;
  Cut length;
};

}  // namespace jute::cuda_abi
