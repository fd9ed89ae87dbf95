/// Matmul, and convolution with its gradients as a product whose left operand is read through a sliding window.
#pragma once

#include "codegen_templates/cuda/heavy/tile.cuh"

namespace jute::kernel::heavy {

/// Where a number of a Side lies.
template <int kAxes>
struct Place {
  Int first, second;
  int reach[kAxes > 0 ? kAxes : 1];
};

template <int kAxes, bool kIsTap>
JUTE_INLINE Place<kAxes> place_of(Int number, const Side& side) {
  Place<kAxes> place{};
#pragma unroll
  for (int position = 0; position <= kAxes; ++position) {
    const Side::Digit& digit = side.digits[position];
    const Int value = position < kAxes ? take_digit(number, digit.size) : number;
    place.first += value * digit.first_stride;
    place.second += value * digit.second_stride;
    const int axis = kIsTap ? position - 1 : position;
    if (axis >= 0 && axis < kAxes) place.reach[axis] = int(value * digit.reach);
  }
  return place;
}

/// The window has kAxes axes: none for matmul. Rows are pixels and the depth is taps, or for a weight's gradient the
/// reverse.
template <class T, int kAxes, bool kRowsAreTaps>
struct Contraction {
  using R = Value<T>;

  const T* left;
  const T* right;
  T* result;
  R* partials;
  ContractionPlan plan;

  struct Left {
    using Line = Place<kAxes>;
    using Step = Place<kAxes>;

    const T* data;
    const ContractionPlan& plan;

    JUTE_INLINE Line line(Int number) const {
      Line line = place_of<kAxes, kRowsAreTaps>(number, plan.rows);
#pragma unroll
      for (int axis = 0; axis < kAxes; ++axis) line.reach[axis] += int(plan.origins[axis]);
      return line;
    }
    JUTE_INLINE Step step(Int number) const { return place_of<kAxes, !kRowsAreTaps>(number, plan.depth); }
    JUTE_INLINE R at(const Line& line, const Step& step) const {
      bool is_inside = true;
#pragma unroll
      for (int axis = 0; axis < kAxes; ++axis) {
        is_inside &= u32(line.reach[axis]) + u32(step.reach[axis]) < u32(plan.extents[axis]);
      }
      return is_inside ? decode(data[line.first + step.first]) : R{0};
    }
  };

  struct Right {
    using Line = Int;
    using Step = Int;

    const T* data;
    const ContractionPlan& plan;

    JUTE_INLINE Line line(Int number) const { return number * plan.columns.digits[0].first_stride; }
    JUTE_INLINE Step step(Int number) const { return place_of<kAxes, !kRowsAreTaps>(number, plan.depth).second; }
    JUTE_INLINE R at(Line line, Step step) const { return decode(data[line + step]); }
  };

  JUTE_INLINE Left left_of(Int batch) const { return {left + (batch * plan.left_batch_stride), plan}; }
  JUTE_INLINE Right right_of(Int batch) const { return {right + (batch * plan.right_batch_stride), plan}; }

  JUTE_INLINE T* result_row(Int batch, Int row) const {
    return result + (batch * plan.result_batch_stride) + place_of<kAxes, kRowsAreTaps>(row, plan.rows).second;
  }
  JUTE_INLINE R* partial_row(Int part, Int batch, Int row) const {
    return partials + (((((part * plan.rows.count) + row) * plan.batches.size) + batch) * plan.columns.count);
  }

  JUTE_INLINE void run_tile() const {
    using Sums = Tile<R, kTileRows, kTileColumns>;
    Int task = blockIdx.x;
    const Int first_column = take_digit(task, plan.column_tiles) * kTileColumns;
    const Int first_row = take_digit(task, plan.row_tiles) * kTileRows;
    const Int batch = take_digit(task, plan.batches);
    const Range depth = take_part(task, plan.depth_cut);

    R* const left_panel = reinterpret_cast<R*>(shared_memory());
    R* const right_panel = left_panel + kPanelSize<kSlabDepth, kTileRows>;
    Sums tile;
    tile.add(Stream<R, kTileRows, Left>(left_of(batch), left_panel, first_row, plan.rows.count, plan.left_along_depth),
             Stream<R, kTileColumns, Right>(right_of(batch), right_panel, first_column, plan.columns.count,
                                            plan.right_along_depth),
             depth.begin, depth.end, plan.rows.count - first_row);

#pragma unroll
    for (int i = 0; i < Sums::kOwnRows; ++i) {
      const Int row = first_row + Sums::row(i);
      if (row >= plan.rows.count) break;
      T* const finished = result_row(batch, row);
      R* const partial = partial_row(depth.part, batch, row);
#pragma unroll
      for (int j = 0; j < Sums::kOwnColumns; ++j) {
        const Int column = first_column + Sums::column(j);
        if (column >= plan.columns.count) break;
        if (plan.depth_cut.parts.size > 1) {
          partial[column] = tile.sums[i][j];
        } else {
          finished[column * plan.columns.digits[0].second_stride] = encode<T>(tile.sums[i][j]);
        }
      }
    }
  }

  /// Threads run along the columns and then the batch, which for a depthwise convolution is the channels. The parts of
  /// the depth are interleaved, so that the threads of one long dot product read neighbours too.
  JUTE_INLINE void run_element() const {
    Int task = thread_task();
    const Int column = take_digit(task, plan.columns.digits[0].size);
    const Int batch = take_digit(task, plan.batches);
    const Int part = task < plan.rows.count ? 0 : task / plan.rows.count, row = task - (part * plan.rows.count);
    const Int parts = plan.depth_cut.parts.size;
    const bool adds_partials = plan.stage == ContractionStage::add_partials;
    if (part >= (adds_partials ? 1 : parts)) return;

    R sum = 0;
    if (adds_partials) {
#pragma unroll 4
      for (Int other = 0; other < parts; ++other) sum += partial_row(other, batch, row)[column];
    } else {
      const Left a = left_of(batch);
      const Right b = right_of(batch);
      const auto line = a.line(row);
#pragma unroll 2
      for (Int depth = part; depth < plan.depth.count; depth += parts) {
        sum = multiply_add(a.at(line, a.step(depth)), b.at(b.line(column), b.step(depth)), sum);
      }
    }
    if (parts > 1 && !adds_partials) {
      partial_row(part, batch, row)[column] = sum;
    } else {
      result_row(batch, row)[column * plan.columns.digits[0].second_stride] = encode<T>(sum);
    }
  }

  JUTE_INLINE void run() const {
    if (plan.stage == ContractionStage::tiles) {
      run_tile();
    } else {
      run_element();
    }
  }
};

}  // namespace jute::kernel::heavy
