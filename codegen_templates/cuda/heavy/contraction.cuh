/// Matmul, and convolution with its gradients as a product whose left operand is read through a sliding window
/// (implicit GEMM).
#pragma once

#include "codegen_templates/cuda/heavy/tile.cuh"

namespace jute::kernel::heavy {

/// What an index along a Side stands for: an offset in each of two tensors, and a distance along each axis of the
/// window.
template <int kAxes>
struct Offsets {
  Int first, second;
  int reach[kAxes > 0 ? kAxes : 1];
};

template <int kAxes, bool kIsTap>
JUTE_INLINE Offsets<kAxes> offsets_of(Int number, const Side& side) {
  Offsets<kAxes> offsets{};
#pragma unroll
  for (int position = 0; position <= kAxes; ++position) {
    const Side::Digit& digit = side.digits[position];
    const Int value = position < kAxes ? take_digit(number, digit.size) : number;
    offsets.first += value * digit.first_stride;
    offsets.second += value * digit.second_stride;
    const int axis = kIsTap ? position - 1 : position;
    if (axis >= 0 && axis < kAxes) offsets.reach[axis] = int(value * digit.reach);
  }
  return offsets;
}

/// The window has kAxes axes, and none for matmul. The rows are pixels and the depth is taps, or the reverse for the
/// weights' gradient.
template <class T, int kAxes, bool kRowsAreTaps>
struct Contraction {
  using Acc = Value<T>;

  const T* left;
  const T* right;
  T* result;
  Acc* partials;
  ContractionParams params;

  struct Left {
    using Line = Offsets<kAxes>;
    using Step = Offsets<kAxes>;

    const T* data;
    const ContractionParams& params;

    JUTE_INLINE Line line(Int number) const {
      Line line = offsets_of<kAxes, kRowsAreTaps>(number, params.rows);
#pragma unroll
      for (int axis = 0; axis < kAxes; ++axis) line.reach[axis] += int(params.origins[axis]);
      return line;
    }
    JUTE_INLINE Step step(Int number) const { return offsets_of<kAxes, !kRowsAreTaps>(number, params.depth); }
    JUTE_INLINE Acc at(const Line& line, const Step& step) const {
      bool is_inside = true;
#pragma unroll
      for (int axis = 0; axis < kAxes; ++axis) {
        is_inside &= u32(line.reach[axis]) + u32(step.reach[axis]) < u32(params.extents[axis]);
      }
      return is_inside ? decode(data[line.first + step.first]) : Acc{0};
    }
  };

  struct Right {
    using Line = Int;
    using Step = Int;

    const T* data;
    const ContractionParams& params;

    JUTE_INLINE Line line(Int number) const { return number * params.columns.digits[0].first_stride; }
    JUTE_INLINE Step step(Int number) const { return offsets_of<kAxes, !kRowsAreTaps>(number, params.depth).second; }
    JUTE_INLINE Acc at(Line line, Step step) const { return decode(data[line + step]); }
  };

  JUTE_INLINE Left left_of(Int batch) const { return {left + (batch * params.left_batch_stride), params}; }
  JUTE_INLINE Right right_of(Int batch) const { return {right + (batch * params.right_batch_stride), params}; }

  JUTE_INLINE T* result_row(Int batch, Int row) const {
    return result + (batch * params.result_batch_stride) + offsets_of<kAxes, kRowsAreTaps>(row, params.rows).second;
  }
  JUTE_INLINE Acc* partial_row(Int part, Int batch, Int row) const {
    return partials + (((((part * params.rows.count) + row) * params.batches.size) + batch) * params.columns.count);
  }

  /// A block computes one tile of the result, or of a partial sum.
  JUTE_INLINE void run_tile() const {
    using Sums = Tile<Acc, kTileRows, kTileColumns>;
    Int task = blockIdx.x;
    const Int first_column = take_digit(task, params.column_tiles) * kTileColumns;
    const Int first_row = take_digit(task, params.row_tiles) * kTileRows;
    const Int batch = take_digit(task, params.batches);
    const Range depth = take_part(task, params.depth_cut);

    Acc* const left_panel = reinterpret_cast<Acc*>(shared_memory());
    Acc* const right_panel = left_panel + kPanelSize<kSlabDepth, kTileRows>;
    Sums tile;
    tile.add(
        Stream<Acc, kTileRows, Left>(left_of(batch), left_panel, first_row, params.rows.count, params.left_along_depth),
        Stream<Acc, kTileColumns, Right>(right_of(batch), right_panel, first_column, params.columns.count,
                                         params.right_along_depth),
        depth.begin, depth.end, params.rows.count - first_row);

#pragma unroll
    for (int i = 0; i < Sums::kOwnRows; ++i) {
      const Int row = first_row + Sums::row(i);
      if (row >= params.rows.count) break;
      T* const finished = result_row(batch, row);
      Acc* const partial = partial_row(depth.part, batch, row);
#pragma unroll
      for (int j = 0; j < Sums::kOwnColumns; ++j) {
        const Int column = first_column + Sums::column(j);
        if (column >= params.columns.count) break;
        if (params.depth_cut.parts.size > 1) {
          partial[column] = tile.sums[i][j];
        } else {
          finished[column * params.columns.digits[0].second_stride] = encode<T>(tile.sums[i][j]);
        }
      }
    }
  }

  /// A thread computes one element. Threads run along the columns and then the batch, which for a depthwise convolution
  /// is the channels. The parts of the depth are interleaved, so that the threads of one long dot product read
  /// neighbours too.
  JUTE_INLINE void run_element() const {
    Int task = thread_task();
    const Int column = take_digit(task, params.columns.digits[0].size);
    const Int batch = take_digit(task, params.batches);
    const Int part = task < params.rows.count ? 0 : task / params.rows.count, row = task - (part * params.rows.count);
    const Int parts = params.depth_cut.parts.size;
    const bool adds_partials = params.mode == ContractionMode::add_partials;
    if (part >= (adds_partials ? 1 : parts)) return;

    Acc sum = 0;
    if (adds_partials) {
#pragma unroll 4
      for (Int other = 0; other < parts; ++other) sum += partial_row(other, batch, row)[column];
    } else {
      const Left a = left_of(batch);
      const Right b = right_of(batch);
      const auto line = a.line(row);
#pragma unroll 2
      for (Int depth = part; depth < params.depth.count; depth += parts) {
        sum = multiply_add(a.at(line, a.step(depth)), b.at(b.line(column), b.step(depth)), sum);
      }
    }
    if (parts > 1 && !adds_partials) {
      partial_row(part, batch, row)[column] = sum;
    } else {
      result_row(batch, row)[column * params.columns.digits[0].second_stride] = encode<T>(sum);
    }
  }

  JUTE_INLINE void run() const {
    if (params.mode == ContractionMode::tiles) {
      run_tile();
    } else {
      run_element();
    }
  }
};

}  // namespace jute::kernel::heavy
