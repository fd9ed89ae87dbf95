/// The block-wide product of two operands, which matmul, convolution and attention are built from.
///
/// The block is a square of 16 by 16 threads, and each thread sums its part of the tile in registers. Operands pass
/// through panels of shared memory, [depth][line], where a line is a row of the left operand or a column of the right.
#pragma once

#include "codegen_templates/cuda/functions.cuh"
#include "codegen_templates/cuda/heavy/task.cuh"

namespace jute::kernel::heavy {

inline constexpr int kSquare = 16;
static_assert(kSquare * kSquare == kThreads && kSquare == kSlabDepth);

JUTE_INLINE f32 multiply_add(f32 a, f32 b, f32 c) { return ::fmaf(a, b, c); }
JUTE_INLINE f64 multiply_add(f64 a, f64 b, f64 c) { return ::fma(a, b, c); }

template <class Acc>
struct alignas(16) Quad {
  Acc values[4];
};

/// A source for Stream with one stride for each axis. Every source has the members Line, Step, line, step and at.
template <class T>
struct Strided {
  using Line = Int;
  using Step = Int;

  const T* data;
  Int line_stride, depth_stride;

  JUTE_INLINE Line line(Int number) const { return number * line_stride; }
  JUTE_INLINE Step step(Int number) const { return number * depth_stride; }
  JUTE_INLINE Value<T> at(Line line, Step step) const { return decode(data[line + step]); }
};

/// Moves kLines of an operand from global memory, through registers, to a panel, one slab at a time.
template <class Acc, int kLines, class Source>
class Stream {
 public:
  /// Lines from `end` on repeat the last valid line, so that loads need no bounds test. Their sums are never stored.
  JUTE_INLINE Stream(const Source& source, Acc* panel, Int first, Int end, bool along_depth)
      : source_(source), panel_(panel) {
    const int fast = threadIdx.x % kSquare, slow = threadIdx.x / kSquare;
    step_ = along_depth ? fast : slow;
    line_ = along_depth ? slow : fast;
#pragma unroll
    for (int i = 0; i < kShare; ++i) lines_[i] = source.line(minimum(first + line_ + (i * kSquare), end - 1));
  }

  /// Loads the slab that starts at `depth` into registers, with zeros from `end` on.
  JUTE_INLINE void fetch(Int depth, Int end) {
    const bool is_live = depth + step_ < end;
    const auto step = source_.step(depth + step_);
#pragma unroll
    for (int i = 0; i < kShare; ++i) held_[i] = is_live ? source_.at(lines_[i], step) : Acc{0};
  }

  /// Writes the fetched slab to the panel, and returns the panel. It may be read after the next barrier.
  JUTE_INLINE const Acc* publish(Int /*depth*/) const {
#pragma unroll
    for (int i = 0; i < kShare; ++i) panel_[(step_ * kPanelSize<1, kLines>)+line_ + (i * kSquare)] = held_[i];
    return panel_;
  }

 private:
  static constexpr int kShare = kLines / kSquare;

  Source source_;
  Acc* panel_;
  int step_, line_;
  typename Source::Line lines_[kShare];
  Acc held_[kShare];
};

/// Stands in for a Stream when an operand's whole depth is in a panel already.
template <class Acc, int kLines>
struct Resident {
  const Acc* panel;

  JUTE_INLINE void fetch(Int /*depth*/, Int /*end*/) {}
  JUTE_INLINE const Acc* publish(Int depth) const { return panel + (int(depth) * kPanelSize<1, kLines>); }
};

/// One thread's part of a tile of sums. It owns neighbouring rows, and columns in groups of four. So the 16 threads
/// that share a row are half a warp, and read the right panel with no bank conflict.
template <class Acc, int kRows, int kColumns>
struct Tile {
  static constexpr int kOwnRows = kRows / kSquare, kOwnColumns = kColumns / kSquare;

  Acc sums[kOwnRows][kOwnColumns] = {};

  static JUTE_INLINE int row(int i) { return (int(threadIdx.x / kSquare) * kOwnRows) + i; }
  static JUTE_INLINE int column(int j) { return (int(threadIdx.x % kSquare) * 4) + (j / 4 * 4 * kSquare) + (j % 4); }

  /// Calls visit(i, j) for each of the thread's sums.
  template <class Visit>
  static JUTE_INLINE void each(Visit visit) {
#pragma unroll
    for (int i = 0; i < kOwnRows; ++i) {
#pragma unroll
      for (int j = 0; j < kOwnColumns; ++j) visit(i, j);
    }
  }

  /// Combines `value` across the threads that share this thread's rows. The whole warp must call it.
  template <class Combine>
  static JUTE_INLINE Acc reduce_row(Acc value, Combine combine) {
#pragma unroll
    for (int distance = 1; distance < kSquare; distance *= 2) value = combine(value, shuffle_xor(value, distance));
    return value;
  }

  /// Adds the product over the depth from `begin` up to `end`, for at least the first `live_rows`. The whole block must
  /// call it, with the same numbers. It has a barrier before each write to a panel, but none after its last read.
  template <class Left, class Right>
  JUTE_INLINE void add(Left left, Right right, Int begin, Int end, Int live_rows) {
    left.fetch(begin, end);
    right.fetch(begin, end);
#pragma unroll 1
    for (Int depth = begin; depth < end; depth += kSlabDepth) {
      __syncthreads();
      const Acc* left_panel = left.publish(depth);
      const Acc* right_panel = right.publish(depth);
      __syncthreads();
      // The next slab is loaded while this one is multiplied.
      left.fetch(depth + kSlabDepth, end);
      right.fetch(depth + kSlabDepth, end);
      if (row(0) < live_rows) add_slab(left_panel, right_panel);
    }
  }

  /// Writes the tile to `panel`, as the left operand of another product whose depth is this tile's columns.
  JUTE_INLINE Resident<Acc, kRows> write_to(Acc* panel) const {
    static_assert(kOwnRows == 4);
#pragma unroll
    for (int j = 0; j < kOwnColumns; ++j) {
      const Quad<Acc> quad{{sums[0][j], sums[1][j], sums[2][j], sums[3][j]}};
      *reinterpret_cast<Quad<Acc>*>(panel + (column(j) * kPanelSize<1, kRows>)+row(0)) = quad;
    }
    return {panel};
  }

 private:
  JUTE_INLINE void add_slab(const Acc* left, const Acc* right) {
#pragma unroll
    for (int k = 0; k < kSlabDepth; ++k) {
      Quad<Acc> a[kOwnRows / 4], b[kOwnColumns / 4];
#pragma unroll
      for (int i = 0; i < kOwnRows; i += 4) {
        a[i / 4] = *reinterpret_cast<const Quad<Acc>*>(left + (k * kPanelSize<1, kRows>)+row(i));
      }
#pragma unroll
      for (int j = 0; j < kOwnColumns; j += 4) {
        b[j / 4] = *reinterpret_cast<const Quad<Acc>*>(right + (k * kPanelSize<1, kColumns>)+column(j));
      }
      each(
          [&](int i, int j) { sums[i][j] = multiply_add(a[i / 4].values[i % 4], b[j / 4].values[j % 4], sums[i][j]); });
    }
  }
};

}  // namespace jute::kernel::heavy
