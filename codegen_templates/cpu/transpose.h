/// Transposes a tile from one strided array to another.
#pragma once

#include "codegen_templates/cpu/access.h"
#include "codegen_templates/cpu/shuffle.h"

namespace jute::kernel {

/// Transposes 16 bytes from each of several rows, in registers. Only shuffles within 16 bytes are cheap, so the loads
/// do the rest: they fill a register's halves from different rows.
template <class T>
struct TransposeBlock {
  static constexpr int kRows = 16 / sizeof(T);
  static constexpr int kColumns = kRegisterBytes > 16 ? 2 * kRows : kRows;
  using V = Vector<T, kColumns>;

  JUTE_INLINE static V fetch(const T* from, Int stride) {
    using Piece = Vector<T, kRows>;
    if constexpr (kColumns == kRows) {
      return read<Piece>(from);
    } else {
      return join(read<Piece>(from), read<Piece>(from + (kRows * stride)));
    }
  }

  /// The hardware prefetcher does not follow so many short rows.
  JUTE_INLINE static void prefetch(const T* from, Int stride) {
#pragma unroll
    for (int i = 0; i < kColumns; ++i) __builtin_prefetch(from + (i * stride));
  }

  /// Interleaves the first or the second half of each 16 bytes of `a` and `b`.
  template <int kHalf>
  JUTE_INLINE static V zip(V a, V b) {
    constexpr auto kPick = [](int lane) {
      return (lane % 2 * kColumns) + (lane / kRows * kRows) + (kHalf * kRows / 2) + (lane % kRows / 2);
    };
    return shuffle<kPick>(a, b);
  }

  JUTE_INLINE static void run(T* to, Int to_stride, const T* from, Int from_stride) {
    const V a = fetch(from, from_stride);
    const V b = fetch(from + from_stride, from_stride);
    if constexpr (kRows == 2) {
      write(to, zip<0>(a, b));
      write(to + to_stride, zip<1>(a, b));
    } else {
      const V c = fetch(from + (2 * from_stride), from_stride);
      const V d = fetch(from + (3 * from_stride), from_stride);
      const V ac0 = zip<0>(a, c);
      const V ac1 = zip<1>(a, c);
      const V bd0 = zip<0>(b, d);
      const V bd1 = zip<1>(b, d);
      write(to, zip<0>(ac0, bd0));
      write(to + to_stride, zip<1>(ac0, bd0));
      write(to + (2 * to_stride), zip<0>(ac1, bd1));
      write(to + (3 * to_stride), zip<1>(ac1, bd1));
    }
  }
};

/// to[r * to_stride + c] = from[c * from_stride + r]. It is not inlined, so that a kernel compiles it once for each
/// type. kPrefetch speeds up the packing of large blocks, but slows a loop over small tiles.
template <class T, bool kPrefetch = false>
[[gnu::noinline]] static void transpose_tile(T* to, Int to_stride, const T* from, Int from_stride, Int rows,
                                             Int columns) {
  if constexpr (sizeof(T) >= 4) {
    using Block = TransposeBlock<T>;
    if (rows >= Block::kRows && columns >= Block::kColumns) {
      // A block that would cross an edge moves back, and writes some elements again.
      for (Int column = 0; column < columns; column += Block::kColumns) {
        const Int c = min(column, columns - Block::kColumns);
        for (Int row = 0; row < rows; row += Block::kRows) {
          if (kPrefetch && row % (64 / sizeof(T)) == 0) {
            Block::prefetch(from + ((c + (2 * Block::kColumns)) * from_stride) + row, from_stride);
          }
          const Int r = min(row, rows - Block::kRows);
          Block::run(to + (r * to_stride) + c, to_stride, from + (c * from_stride) + r, from_stride);
        }
      }
      return;
    }
  }
  for (Int c = 0; c < columns; ++c) {
    for (Int r = 0; r < rows; ++r) to[(r * to_stride) + c] = from[(c * from_stride) + r];
  }
}

}  // namespace jute::kernel
