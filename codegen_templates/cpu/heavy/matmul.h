#pragma once

#include "codegen_templates/cpu/heavy/matmul_plan.h"
#include "codegen_templates/cpu/heavy/product.h"
#include "codegen_templates/cpu/heavy/skinny.h"

namespace jute::kernel {

template <class T>
struct Matmul {
  using R = Real<T>;
  using Stage = abi::MatmulStage;

  const T* left;
  const T* right;
  T* result;
  R* partials;
  abi::MatmulPlan plan;

  JUTE_INLINE void run(Int task, R* scratch) const {
    if (plan.stage == Stage::add_partials) {
      add_partials(task);
    } else {
      multiply_part(task, scratch);
    }
  }

 private:
  JUTE_INLINE const abi::BatchAxis* batch_axes() const { return reinterpret_cast<const abi::BatchAxis*>(this + 1); }

  /// Rounds the sums into the result, unless they were made there. Rows count through all batches.
  JUTE_INLINE void finish(Matrix<R> sums, Int row, Int rows, Int column, Int columns) const {
    const Int width = plan.cuts.columns.extent;
    const Matrix<T> target = Matrix<T>{result, width}.from(row, column);
    if (static_cast<void*>(target.data) != sums.data) copy_matrix<T, R>(target, sums, rows, columns);
    const auto& epilogue = *reinterpret_cast<const Epilogue*>(batch_axes() + plan.batch_rank);
    if (plan.transposed != 0) {
      epilogue((row * width) + column, (row * width) + column + columns, 0, 1);
    } else {
      epilogue(row, row + rows, column, column + columns);
    }
  }

  JUTE_INLINE void add_partials(Int row) const {
    const ProductCuts& cuts = plan.cuts;
    const Int columns = cuts.columns.extent;
    R* const sums = partials + (row * columns);
    for (Int part = 1; part < cuts.depth.parts; ++part) {
      add_row(sums, sums + (part * plan.batches * cuts.rows.extent * columns), columns);
    }
    finish({sums, columns}, row, 1, 0, columns);
  }

  JUTE_INLINE void multiply_part(Int task, R* scratch) const {
    const ProductCuts& cuts = plan.cuts;
    const Range columns = take_part(task, cuts.columns);
    const Range rows = take_part(task, cuts.rows);
    const Range depth = take_part(task, cuts.depth);
    const Int first_row = (task * cuts.rows.extent) + rows.begin;
    auto a = Matrix<const T>{left, plan.left.row, plan.left.column}.from(rows.begin, 0);
    auto b = Matrix<const T>{right, plan.right.row, plan.right.column}.from(0, columns.begin);
    for (Int axis = 0; axis < plan.batch_rank; ++axis) {
      const Int place = take_digit(task, batch_axes()[axis].size);
      a.data += place * batch_axes()[axis].left_stride;
      b.data += place * batch_axes()[axis].right_stride;
    }

    Matrix<R> sums{scratch + plan.sums_place, padded_stride(columns.size())};
    if (cuts.depth.parts > 1) {
      const Int part_row = depth.part * plan.batches * cuts.rows.extent;
      sums = Matrix<R>{partials, cuts.columns.extent}.from(part_row + first_row, columns.begin);
    } else if constexpr (!kIsHalf<T>) {
      sums = Matrix<R>{result, cuts.columns.extent}.from(first_row, columns.begin);
    }
    if (plan.stage != Stage::tiles) clear_matrix(sums, rows.size(), columns.size());

    for (Int k = depth.begin; k < depth.end; k += cuts.depth_block) {
      const Int count = min(cuts.depth_block, depth.end - k);
      Strips<R> strips{reinterpret_cast<const R*>(b.at(k, 0)), b.row_stride};
      if (plan.packs_right != 0) strips = pack_strips(scratch, b.from(k, 0), count, columns.size());

      for (Int row = 0; row < rows.size(); row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.size() - row);
        Matrix<const R> block{reinterpret_cast<const R*>(a.at(row, k)), a.row_stride, a.column_stride};
        if (plan.packs_left != 0) {
          const Matrix<R> packed{scratch + plan.left_place, padded_stride(count)};
          copy_matrix<R, T>(packed, a.from(row, k), height, count);
          block = packed;
        }
        if (plan.stage == Stage::tiles) {
          multiply<R>({sums.from(row, 0), block, strips, height, columns.size(), count, k > depth.begin});
        } else {
          const auto skinny = plan.stage == Stage::add_rows ? add_rows<T> : dot_rows<T>;
          skinny(sums.from(row, 0), block, b.from(k, 0), height, columns.size(), count);
        }
        if (k + count == depth.end && cuts.depth.parts == 1) {
          finish(sums.from(row, 0), first_row + row, height, columns.begin, columns.size());
        }
      }
    }
  }
};

}  // namespace jute::kernel
