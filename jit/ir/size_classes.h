/// The sizes at which a Program gets other kernels.
///
/// Sizes are arguments of a kernel, so a new size compiles nothing while it stays on the same side of each threshold
/// here. Users who prewarm a cache must know them: keep "Which runs to record" in docs/deploying.md in step.
#pragma once

#include <cstdint>
#include <limits>

namespace jute {

/// Inner extents and windows up to this size are compiled into kernels and unrolled.
inline constexpr std::int64_t kTinyExtent = 4;

/// A value stays channels-last through a reshape that splits its channels into groups of at least this many.
inline constexpr std::int64_t kShortestInnerPart = 16;

/// The most elements that stages fuse over in a batch of one row, and in the axes outside a kernel's rows. Past these,
/// no cache holds a block of rows, and there are too few blocks to share among threads.
inline constexpr std::int64_t kLongestLoneRow = 1 << 18;
inline constexpr std::int64_t kLongestColumn = 1 << 14;

/// A function of all pairs that has up to this many elements, and is broadcast, is stored. A larger one is recomputed.
inline constexpr std::int64_t kLargestTable = 1 << 24;

/// The longest rows that a GPU's team of threads takes, without and with a reduction in the kernel. The second takes a
/// block about as long as the launches that fusing saves, and holds most vocabularies.
inline constexpr std::int64_t kLongestTeamRow = 1 << 13;
inline constexpr std::int64_t kLongestReducedTeamRow = 1 << 17;

/// On a GPU, a float32 scatter that may add more terms than this to one cell adds them in float64.
inline constexpr std::int64_t kMostFloat32ScatterTerms = 4096;

/// On the CPU, an inner extent below this is short: it may leave lanes idle, and it does not pay for a loop of its own.
/// The exact sizes then choose among up to three kernels (jit/cpu/arrangement.h).
inline constexpr std::int64_t kLongExtent = 64;

/// On the CPU, records of up to this many fields may be read from a copy with each field in a row. For longer records
/// that is no faster.
inline constexpr std::int64_t kMostFields = 256;

/// On the CPU, a product with at least this many columns reads a narrow right operand as it is stored. With fewer, only
/// the plain matmul, which can cut its depth, keeps the threads busy.
inline constexpr std::int64_t kFewestNarrowColumns = 64;

/// An index that can exceed this is computed in 64 bits, and any other in 32.
inline constexpr std::int64_t kLargestNarrow = std::numeric_limits<std::int32_t>::max();

/// On a GPU, a nest of more points counts its loops in 64 bits. This leaves headroom in 32 bits, since a counter
/// may overshoot its loop's end by up to as much again.
inline constexpr std::int64_t kMostNarrowPoints = std::int64_t{1} << 29;

}  // namespace jute
