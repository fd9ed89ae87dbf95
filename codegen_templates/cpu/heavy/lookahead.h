/// Software prefetching that is spread over a product's inner loop.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"

namespace jute::kernel {

/// A queue of memory that will be read soon. A product prefetches it into the L2 cache piece by piece as it computes:
/// prefetching all of it at once would stall the processor just as reading it does.
class Lookahead {
 public:
  /// Replaces the queue with as much of `matrix` as fits. Does nothing unless the matrix is dense along one axis.
  template <class T>
  JUTE_INLINE void queue(Matrix<T> matrix, Int rows, Int columns) {
    constexpr Int kSize = sizeof(T);
    const bool by_rows = matrix.column_stride == 1;
    if (!by_rows && matrix.row_stride != 1) return;
    list(matrix.data, by_rows ? rows : columns, (by_rows ? matrix.row_stride : matrix.column_stride) * kSize,
         (by_rows ? columns : rows) * kSize);
  }

  JUTE_INLINE static void fetch(const char* piece) {
#pragma unroll
    for (Int line = 0; line < kPieceBytes; line += 64) __builtin_prefetch(piece + line, 0, 2);
  }

  /// The pieces that are still to be fetched.
  const char** next = pieces_;
  const char** end = pieces_;

 private:
  /// Pieces grow with the registers, because wider vectors consume more data between two prefetches.
  static constexpr Int kPieceBytes = 4 * kRegisterBytes;
  static constexpr Int kMostPieces = 1536;

  [[gnu::noinline]] void list(const void* first, Int runs, Int stride, Int bytes) {
    const char** piece = next = pieces_;
    for (Int run = 0; run < runs; ++run) {
      for (Int offset = 0; offset < bytes && piece != pieces_ + kMostPieces; offset += kPieceBytes) {
        *piece++ = static_cast<const char*>(first) + (run * stride) + offset;
      }
    }
    end = piece;
  }

  const char* pieces_[kMostPieces];
};

}  // namespace jute::kernel
