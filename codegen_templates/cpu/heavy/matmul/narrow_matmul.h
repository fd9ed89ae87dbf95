/// The kernel of a float32 product whose right operand is narrow. narrow_params.h describes its modes.
#pragma once

#include "codegen_templates/cpu/heavy/few_rows.h"
#include "codegen_templates/cpu/heavy/matmul/byte_dots.h"
#include "codegen_templates/cpu/heavy/matmul/narrow_weights.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

/// Only with kMayRound does it have the modes that round the left operand.
template <class T, class Weights, bool kMayRound>
struct NarrowMatmul {
  using Mode = abi::NarrowMode;

  T* result;
  const T* left;
  char* workspace;
  Weights weights;
  abi::NarrowParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, T* scratch) const {
    if (params.mode == Mode::round_left) return round_row(task);
    const Range columns = take_part(task, params.cuts.columns);
    const Range rows = take_part(task, params.cuts.rows);
    if (params.mode == Mode::one_row) {
      weights.dot(result, left, params.cuts.depth.extent, columns);
    } else if (params.mode == Mode::byte_dots) {
      multiply_bytes(rows, columns, scratch);
    } else {
      return multiply_part(rows, columns, scratch);
    }
    epilogue(rows.begin, rows.end, columns.begin, columns.end);
  }

 private:
  JUTE_INLINE auto byte_dots() const {
    return ByteDots<Weights::kWeightsInACode, typename Weights::ScaleType>{reinterpret_cast<const u32*>(weights.codes),
                                                                           weights.scales.data, workspace,
                                                                           params.groups, weights.layout.span / 4};
  }

  JUTE_INLINE void round_row(Int row) const {
    if constexpr (kMayRound) byte_dots().round_row(row, left + (row * params.left.row));
  }

  JUTE_INLINE void multiply_bytes(const Range& rows, const Range& columns, T* scratch) const {
    if constexpr (kMayRound) {
      if (params.cuts.rows.extent == 1)
        return byte_dots().multiply_one_row(result, columns, weights.layout.ahead / 4, scratch);
      byte_dots().multiply({result, params.cuts.columns.extent}, rows, columns, scratch);
    }
  }

  /// Decodes `steps` of the depth from `k` on, a few lines at a time. It calls visit(weights, step, column, steps,
  /// columns) with each such rectangle of the right operand, and where it lies in the block.
  template <class Visit>
  JUTE_INLINE void decode_block(Int k, Int steps, const Range& columns, T* scratch, Visit visit) const {
    const Matrix<T> staged{scratch + params.staged_offset, params.staged_stride};
    const Range depth{0, k, k + steps};
    const bool are_columns = params.lines_are_columns != 0;
    const Range& lines = are_columns ? columns : depth;
    const Range& along = are_columns ? depth : columns;
    for (Int line = 0; line < lines.size(); line += abi::kStagedLines) {
      const Int count = min(abi::kStagedLines, lines.size() - line);
      weights.decode(staged, lines.begin + line, count, along.begin, along.end);
      if (are_columns) {
        visit(staged.transposed(), 0, line, steps, count);
      } else {
        visit(staged, line, 0, count, columns.size());
      }
    }
  }

  [[gnu::noinline]] void multiply_part(const Range& rows, const Range& columns, T* scratch) const {
    const ProductCuts& cuts = params.cuts;
    const Matrix<T> sums = Matrix<T>{result, cuts.columns.extent}.from(rows.begin, columns.begin);
    const bool has_tiles = params.mode == Mode::tiles;
    if (!has_tiles) clear_matrix(sums, rows.size(), columns.size());
    for (Int k = 0; k < cuts.depth.extent; k += cuts.depth_block) {
      const Int count = min(cuts.depth_block, cuts.depth.extent - k);
      const Matrix<const T> factors = Matrix<const T>{left, params.left.row, params.left.column}.from(rows.begin, k);
      const Strips<T> strips{scratch, kTileColumns<T>, strip_stride_for<T>(count)};
      decode_block(k, count, columns, scratch,
                   [&](Matrix<const T> decoded, Int step, Int column, Int steps, Int width) JUTE_LAMBDA {
                     if (has_tiles) {
                       const Int strip = column / kTileColumns<T> * strips.strip_stride;
                       pack(scratch + strip + (step * kTileColumns<T>)+(column % kTileColumns<T>), kTileColumns<T>,
                            strips.strip_stride, decoded, steps, width);
                     } else {
                       const auto add_product = params.lines_are_columns != 0 ? dot_rows<T> : add_rows<T>;
                       add_product(sums.from(0, column), factors.from(0, step), decoded, rows.size(), width, steps);
                     }
                   });
      for (Int row = 0; row < rows.size(); row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.size() - row);
        if (has_tiles)
          multiply<T>({sums.from(row, 0), factors.from(row, 0), strips, height, columns.size(), count, k > 0});
        if (k + count < cuts.depth.extent) continue;
        epilogue(rows.begin + row, rows.begin + row + height, columns.begin, columns.end);
      }
    }
  }
};

}  // namespace jute::kernel
