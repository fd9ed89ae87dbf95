/// The matmul kernel: batched, strided products, or sums of several. matmul_params.h describes its modes.
#pragma once

#include "codegen_templates/cpu/heavy/few_rows.h"
#include "codegen_templates/cpu/heavy/matmul/matmul_params.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

template <class T>
struct Matmul {
  using Acc = Accumulator<T>;
  using Mode = abi::MatmulMode;
  using RightSource = abi::RightSource;

  T* result;
  Acc* partials;
  Acc* packed_right;
  abi::MatmulParams params;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    switch (params.mode) {
      case Mode::pack_right: return pack_shared_right(task);
      case Mode::small_matrices: return multiply_small_matrices(task, scratch);
      case Mode::add_partials: return add_partials(task);
      default: return multiply_part(task, scratch);
    }
  }

 private:
  static constexpr bool kMayPair = __is_same(T, bf16) && kRegisterBytes == 64 && kLanes == 16;

  /// How many columns may be dot products, and how much depth repays each one's sum across the lanes.
  static constexpr Int kMostDots = (kWidth<T> / 8) + 1;
  static constexpr Int kDepthOfADot = 32;

  struct Term {
    const T* left;
    const T* right;
    abi::MatmulTerm sizes;
  };

  /// The part of the product that one task computes.
  struct Part {
    Range rows, columns, depth;
    Int batch, left_offset, right_offset;
  };

  JUTE_INLINE const abi::BatchAxis* batch_axes() const { return reinterpret_cast<const abi::BatchAxis*>(this + 1); }
  JUTE_INLINE const Term* terms() const { return reinterpret_cast<const Term*>(batch_axes() + params.batch_rank); }
  JUTE_INLINE const Epilogue& epilogue() const { return *reinterpret_cast<const Epilogue*>(terms() + params.terms); }

  [[gnu::noinline]] Part part_for(Int task) const {
    Part part{};
    part.columns = take_part(task, params.cuts.columns);
    part.rows = take_part(task, params.cuts.rows);
    part.depth = take_part(task, params.cuts.depth);
    part.batch = task;
    for (Int axis = 0; axis < params.batch_rank; ++axis) {
      const Int index = take_digit(task, batch_axes()[axis].size);
      part.left_offset += index * batch_axes()[axis].left_stride;
      part.right_offset += index * batch_axes()[axis].right_stride;
    }
    return part;
  }

  /// These two return a part's operands, starting at step `k` of the whole depth.
  JUTE_INLINE static Matrix<const T> left_of(const Term& term, const Part& part, Int k) {
    const Matrix<const T> whole{term.left + part.left_offset, term.sizes.left.row, term.sizes.left.column};
    return whole.from(part.rows.begin, k - term.sizes.begin);
  }
  JUTE_INLINE static Matrix<const T> right_of(const Term& term, const Part& part, Int k) {
    const Matrix<const T> whole{term.right + part.right_offset, term.sizes.right.row, term.sizes.right.column};
    return whole.from(k - term.sizes.begin, part.columns.begin);
  }

  /// Calls visit(term, first step, steps) for each term that overlaps the `count` steps of the depth from `k` on.
  template <class Visit>
  JUTE_INLINE void for_each_term(Int k, Int count, Visit visit) const {
    for (const Term* term = terms(); term != terms() + params.terms; ++term) {
      const Int first = max(k, term->sizes.begin);
      const Int end = min(k + count, term->sizes.end);
      if (first < end) visit(*term, first, end - first);
    }
  }

  [[gnu::noinline]] void pack_right(Acc* to, Int strip_stride, const Part& part, Int k, Int count) const {
    for_each_term(k, count, [&](const Term& term, Int first, Int steps) JUTE_LAMBDA {
      pack(to + ((first - k) * kTileColumns<T>), kTileColumns<T>, strip_stride, right_of(term, part, first), steps,
           part.columns.size());
    });
  }

  JUTE_INLINE Int shared_stride() const { return strip_stride_for<T>(params.cuts.depth.extent); }
  JUTE_INLINE Acc* shared_strips(const Part& part) const {
    return packed_right + (part.columns.begin / kTileColumns<T> * shared_stride());
  }

  JUTE_INLINE void pack_shared_right(Int task) const {
    const Part part = part_for(task);
    pack_right(shared_strips(part), shared_stride(), part, 0, params.cuts.depth.extent);
  }

  /// Returns `count` steps of the right operand from `k` on, and packs them first if their source is the scratch.
  JUTE_INLINE Strips<Acc> right_block(const Part& part, Int k, Int count, Acc* scratch) const {
    if (packed_right != nullptr) {
      return {shared_strips(part) + (k * kTileColumns<T>), kTileColumns<T>, shared_stride()};
    }
    if (params.right_source == RightSource::in_place) {
      return {reinterpret_cast<const Acc*>(right_of(*terms(), part, k).data), terms()->sizes.right.row};
    }
    const Int stride = strip_stride_for<T>(count);
    pack_right(scratch, stride, part, k, count);
    if constexpr (kMayPair) {
      const Int strips = params.pairs_steps != 0 ? (part.columns.size() + kTileColumns<T> - 1) / kTileColumns<T> : 0;
      for (Int i = 0; i < strips; ++i) pair_rows(scratch + (i * stride), count);
    }
    return {scratch, kTileColumns<T>, stride};
  }

  /// Returns `height` rows and `count` steps of the left operand, packed if the params ask for that.
  JUTE_INLINE Matrix<const Acc> left_block(const Part& part, Int row, Int height, Int k, Int count,
                                           Acc* scratch) const {
    if (params.packs_left == 0) {
      const Matrix<const T> left = left_of(*terms(), part, k).from(row, 0);
      return {reinterpret_cast<const Acc*>(left.data), left.row_stride, left.column_stride};
    }
    const Matrix<Acc> packed{scratch + params.left_offset, padded_stride(count + kWidth<T>)};
    for_each_term(k, count, [&](const Term& term, Int first, Int steps) JUTE_LAMBDA {
      pack(packed.at(0, first - k), packed.row_stride, kTileColumns<T>, left_of(term, part, first).from(row, 0), height,
           steps);
    });
    if constexpr (kMayPair) {
      for (Int i = 0; params.pairs_steps != 0 && i < height; ++i) pair_columns(packed.at(i, 0), count);
    }
    return packed;
  }

  JUTE_INLINE void multiply_blocks(Product<Acc> product) const {
    if constexpr (kMayPair) {
      if (params.pairs_steps != 0) {
        product.depth = (product.depth + 1) / 2;
        return multiply<Acc, Steps::paired>(product);
      }
    }
    const Int over = product.columns % kWidth<T>;
    if (product.left.column_stride == 1 && over > 0 && over <= kMostDots && product.depth >= over * kDepthOfADot) {
      product.columns -= over;
      multiply_by_dots(product, product.columns, over);
    }
    multiply(product);
  }

  /// Computes a few columns as dot products. In a tile they would take as long as a whole vector of columns.
  JUTE_INLINE static void multiply_by_dots(const Product<Acc>& p, Int first, Int count) {
    alignas(64) Acc buffer[kMostDots * abi::kDepthBlock];
    const Matrix<Acc> columns{buffer, abi::kDepthBlock};
    const Matrix<Acc> sums = p.sums.from(0, first).transposed();
    const Acc* const right =
        p.right.data + (first / kTileColumns<T> * p.right.strip_stride) + (first % kTileColumns<T>);
    for (Int j = 0; j < count; ++j) {
      for (Int k = 0; k < p.depth; ++k) *columns.at(j, k) = right[(k * p.right.row_stride) + j];
      for (Int i = 0; i < p.rows && !p.accumulate; ++i) *sums.at(j, i) = 0;
    }
    dot_rows<Acc>(sums, columns, p.left.transposed(), count, p.rows, p.depth);
  }

  /// Pushes the block of the right operand that starts at `k` for prefetching. After a task's last block it pushes the
  /// next task's first, since this thread most likely runs that task next.
  JUTE_INLINE void look_ahead(Lookahead& lookahead, Int task, Part part, Int k) const {
    if (k == part.depth.end) {
      part = part_for(task + 1);
      k = part.depth.begin;
    }
    if (part.batch == params.batches) return;
    const Int count = min(params.cuts.depth_block, part.depth.end - k);
    if (packed_right == nullptr) return lookahead.push(right_of(*terms(), part, k), count, part.columns.size());
    lookahead.push(Matrix<Acc>{shared_strips(part) + (k * kTileColumns<T>), shared_stride()},
                   round_up(part.columns.size(), kTileColumns<T>) / kTileColumns<T>, count * kTileColumns<T>);
  }

  /// Rounds the sums into the result, unless they were computed in place, and runs the epilogue. Rows count through all
  /// batches.
  JUTE_INLINE void finish(Matrix<Acc> sums, Int row, Int rows, Int column, Int columns) const {
    const Int width = params.cuts.columns.extent;
    const Matrix<T> target = Matrix<T>{result, width}.from(row, column);
    if (static_cast<void*>(target.data) != sums.data) {
      for (Int i = 0; i < rows; ++i) copy_row(target.at(i, 0), sums.at(i, 0), columns);
    }
    if (params.transposed != 0) {
      epilogue()((row * width) + column, (row * width) + column + columns, 0, 1);
    } else {
      epilogue()(row, row + rows, column, column + columns);
    }
  }

  JUTE_INLINE void add_partials(Int row) const {
    const ProductCuts& cuts = params.cuts;
    const Int columns = cuts.columns.extent;
    Acc* const sums = partials + (row * columns);
    for (Int part = 1; part < cuts.depth.parts; ++part) {
      add_row(sums, sums + (part * params.batches * cuts.rows.extent * columns), columns);
    }
    finish({sums, columns}, row, 1, 0, columns);
  }

  [[gnu::noinline]] void multiply_small_matrices(Int task, Acc* scratch) const {
    if constexpr (!kIsHalf<T>) {
      const Range batches = take_part(task, params.small_batches);
      const Part part = part_for((task * params.small_batches.extent) + batches.begin);
      const Int rows = part.rows.end;
      const Int columns = part.columns.end;
      const Int depth = part.depth.end;
      const Matrix<const Acc> right = right_of(*terms(), part, 0);
      Batch batch{batches.size(), rows * columns, batch_axes()->left_stride, batch_axes()->right_stride};
      Strips<Acc> strips{right.data, right.row_stride};
      // A row's last vector may reach past the row's end, but not past the last matrix.
      const Int beyond = (params.small_batches.extent - batches.end) * batch.right_stride;
      if (params.right_source == RightSource::scratch || beyond < (-columns & (kWidth<T> - 1))) {
        strips = {scratch, round_up(columns, kWidth<T>)};
        batch.right_stride = depth * strips.row_stride;
        for (Int i = 0; i < batch.count; ++i) {
          pack<T>(scratch + (i * batch.right_stride), strips.row_stride, kTileColumns<T>,
                  {right.data + (i * batch_axes()->right_stride), right.row_stride, right.column_stride}, depth,
                  columns);
        }
      }
      const Matrix<Acc> sums = Matrix<Acc>{result, columns}.from(part.batch * rows, 0);
      multiply<Acc>({sums, left_of(*terms(), part, 0), strips, rows, columns, depth, false, nullptr, batch});
      epilogue()(part.batch * rows, (part.batch + batches.size()) * rows, 0, columns);
    }
  }

  [[gnu::noinline]] void multiply_part(Int task, Acc* scratch) const {
    const ProductCuts& cuts = params.cuts;
    const Part part = part_for(task);
    const Range& rows = part.rows;
    const Range& columns = part.columns;
    const Range& depth = part.depth;
    const Int first_row = (part.batch * cuts.rows.extent) + rows.begin;

    Matrix<Acc> sums{scratch + params.sums_offset, padded_stride(columns.size())};
    if (cuts.depth.parts > 1) {
      const Int part_row = depth.part * params.batches * cuts.rows.extent;
      sums = Matrix<Acc>{partials, cuts.columns.extent}.from(part_row + first_row, columns.begin);
    } else if constexpr (!kIsHalf<T>) {
      sums = Matrix<Acc>{result, cuts.columns.extent}.from(first_row, columns.begin);
    }
    if (params.mode != Mode::tiles) clear_matrix(sums, rows.size(), columns.size());

    Lookahead lookahead(rows.size());
    // What is fetched sooner would leave the cache again before it is needed.
    const Int row_to_look_ahead =
        params.looks_ahead != 0 ? max((rows.size() / cuts.row_block) - 3, 0) * cuts.row_block : -1;
    for (Int k = depth.begin; k < depth.end; k += cuts.depth_block) {
      const Int count = min(cuts.depth_block, depth.end - k);
      const Strips<Acc> strips = right_block(part, k, count, scratch);
      lookahead.clear();
      for (Int row = 0; row < rows.size(); row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.size() - row);
        const Matrix<const Acc> block = left_block(part, row, height, k, count, scratch);
        if (params.mode == Mode::tiles) {
          if (row == row_to_look_ahead) look_ahead(lookahead, task, part, k + count);
          if (params.packs_left != 0 && params.terms == 1 && height < rows.size() - row) {
            lookahead.push(left_of(*terms(), part, k).from(row + height, 0), height, count);
          }
          multiply_blocks(
              {sums.from(row, 0), block, strips, height, columns.size(), count, k > depth.begin, &lookahead});
        } else {
          const auto multiply_few_rows = params.mode == Mode::add_rows ? add_rows<T> : dot_rows<T>;
          multiply_few_rows(sums.from(row, 0), block, right_of(*terms(), part, k), height, columns.size(), count);
        }
        if (k + count == depth.end && cuts.depth.parts == 1) {
          finish(sums.from(row, 0), first_row + row, height, columns.begin, columns.size());
        }
      }
    }
  }
};

}  // namespace jute::kernel
