/// Software prefetching that is spread over a product's inner loop.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"

namespace jute::kernel {

/// A stack of memory that will be read soon. A product prefetches it into the L2 cache piece by piece as it computes:
/// prefetching all of it at once would stall the processor just as reading it does.
class Lookahead {
 public:
  /// Sets the pace so that a product of this many rows has time to fetch another right operand, and a little more.
  JUTE_INLINE explicit Lookahead(Int rows) : period(max(min(rows / 8, 16), 2)) {}

  /// Pushes as much of `matrix` as fits. Does nothing unless the matrix is dense along one axis.
  template <class T>
  JUTE_INLINE void push(Matrix<T> matrix, Int rows, Int columns) {
    constexpr Int kSize = sizeof(T);
    const bool by_rows = matrix.column_stride == 1;
    if (!by_rows && matrix.row_stride != 1) return;
    list(matrix.data, by_rows ? rows : columns, (by_rows ? matrix.row_stride : matrix.column_stride) * kSize,
         (by_rows ? columns : rows) * kSize);
  }

  JUTE_INLINE void clear() { size = 0; }
  JUTE_INLINE void fetch_next() { fetch(pieces_[--size]); }

  JUTE_INLINE static void fetch(const void* piece) {
#pragma unroll
    for (Int line = 0; line < kPieceBytes; line += 64) prefetch_to_l2(static_cast<const char*>(piece) + line);
  }

  /// How many steps of the depth a tile takes for each piece.
  const Int period;
  Int size = 0;

 private:
  /// Pieces grow with the registers, because wider vectors consume more data between two prefetches.
  static constexpr Int kPieceBytes = 4 * kRegisterBytes;
  static constexpr Int kMostPieces = 2560;

  [[gnu::noinline]] void list(const void* first, Int runs, Int stride, Int bytes) {
    const Int pieces = (bytes + kPieceBytes - 1) / kPieceBytes;
    Int top = size;
    for (Int run = min(runs, (kMostPieces - top) / pieces) - 1; run >= 0; --run) {
      for (Int i = pieces - 1; i >= 0; --i) {
        pieces_[top++] = static_cast<const char*>(first) + (run * stride) + (i * kPieceBytes);
      }
    }
    size = top;
  }

  const char* pieces_[kMostPieces];
};

}  // namespace jute::kernel
