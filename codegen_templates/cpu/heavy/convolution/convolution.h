/// Any convolution and its two gradients, as products with the matrix of patches.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/patches.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

template <class T>
struct Convolution {
  using R = Real<T>;
  using Stage = abi::ConvolutionStage;

  const T* source;
  T* filter;
  T* target;
  R* workspace;
  ConvolutionPlan plan;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, R* scratch) const {
    switch (plan.stage) {
      case Stage::pack_filter: return pack_filter(task, scratch);
      case Stage::convolve: return convolve(task, scratch);
      case Stage::correlate: return correlate(task, scratch);
      case Stage::unpack_filter: return unpack_filter(task, scratch);
    }
  }

 private:
  JUTE_INLINE Int patch_size() const { return plan.taps * plan.channels; }
  JUTE_INLINE Int strip_size() const { return (patch_size() + 1) * plan.strips.size; }
  JUTE_INLINE R* packed_strip(Int group, Int strip) const {
    return workspace + (((group * plan.strips.parts) + strip) * strip_size());
  }

  JUTE_INLINE Matrix<R> partial(Int part, Int group) const {
    const Int stride = padded_stride(plan.columns);
    return {workspace + (((part * plan.groups) + group) * patch_size() * stride), stride};
  }

  JUTE_INLINE Matrix<T> target_of(Int group) const {
    return {target + (group * plan.columns), plan.groups * plan.columns};
  }

  /// In the workspace, a channel's taps lie so far apart that they share a cache set. So they are transposed to or from
  /// a buffer in which they are neighbours.
  template <class To, class From>
  JUTE_INLINE void copy_by_way_of(R* buffer, const Filter<To>& to, const Filter<const From>& from, Int channels,
                                  Int columns) const {
    const Filter<R> between = packed_filter(buffer, plan.filter_taps, kTileColumns<T>, plan.taps * kTileColumns<T>);
    copy_filter(between, from, plan.filter_taps, channels, columns);
    copy_filter<To, R>(to, {buffer, between.strides}, plan.filter_taps, channels, columns);
  }

  [[gnu::noinline]] void pack_filter(Int task, R* scratch) const {
    const Range channels = take_part(task, plan.filter_channels);
    const Range strip = take_part(task, plan.strips);
    const Int width = plan.strips.size;
    const Filter<R> to = packed_filter(packed_strip(task, strip.part), plan.filter_taps, plan.channels * width, width)
                             .from(channels.begin, 0);
    if (strip.size() < width) clear_matrix<R>({to.data, plan.channels * width}, plan.taps, channels.size() * width);
    const Filter<const T> from{filter + (task * plan.filter.group), plan.filter};
    copy_by_way_of(scratch, to, from.from(channels.begin, strip.begin), channels.size(), strip.size());
  }

  [[gnu::noinline]] void unpack_filter(Int task, R* scratch) const {
    const Range channels = take_part(task, plan.filter_channels);
    const Range strip = take_part(task, plan.strips);
    const Matrix<R> total = partial(0, task).from(channels.begin, strip.begin);
    for (Int part = 1; part < plan.cuts.depth.parts; ++part) {
      const Matrix<R> more = partial(part, task).from(channels.begin, strip.begin);
      for (Int row = 0; row < patch_size(); row += plan.channels) {
        for (Int i = row; i < row + channels.size(); ++i) add_row(total.at(i, 0), more.at(i, 0), strip.size());
      }
    }
    const Filter<T> to{filter + (task * plan.filter.group), plan.filter};
    const auto from =
        packed_filter<const R>(total.data, plan.filter_taps, plan.channels * total.row_stride, total.row_stride);
    copy_by_way_of(scratch, to.from(channels.begin, strip.begin), from, channels.size(), strip.size());
  }

  /// Moves the sums of `count` pixels to the target, unless they were made there.
  JUTE_INLINE void finish(Matrix<R> sums, const Patches& patches, Int first, Int count, Int column, Int columns) const {
    const Int together = plan.phases == 1 ? count : 1;
    Pixel pixel = patches.pixel(first);
    for (Int i = 0; i < count; i += together, patches.advance(pixel)) {
      const Int row = patches.target_row(pixel);
      const Matrix<T> to = target_of(0).from(row, column);
      if (static_cast<void*>(to.data) != sums.data) copy_matrix<T, R>(to, sums.from(i, 0), together, columns);
      epilogue(row, row + together, column, column + columns);
    }
  }

  [[gnu::noinline]] void convolve(Int task, R* scratch) const {
    const ProductCuts& cuts = plan.cuts;
    const Int group = take_digit(task, plan.groups);
    const Patches patches(plan, take_digit(task, plan.phases));
    const Range columns = take_part(task, cuts.columns);
    Range rows = take_part(task, cuts.rows);
    rows.end = min(rows.end, patches.pixels());
    const T* const image = source + (group * plan.channels);
    const Int first_column = (group * plan.columns) + columns.begin;

    Matrix<R> sums{scratch + plan.sums_place, padded_stride(columns.size())};
    if constexpr (!kIsHalf<T>) {
      if (plan.phases == 1) sums = target_of(0).from(rows.begin, first_column);
    }
    const Int depth = patches.taps() * plan.channels;
    if (depth == 0) {
      clear_matrix(sums, rows.size(), columns.size());
      finish(sums, patches, rows.begin, rows.size(), first_column, columns.size());
    }
    // A phase's taps are not neighbours in the packed filter, so there a block ends with its tap.
    const Int stretch = patches.taps() == plan.taps ? depth : plan.channels;
    for (Int k = 0, count = 0; k < depth; k += count) {
      count = min(cuts.depth_block, stretch - (k % stretch));
      const Int filter_row = (patches.filter_tap(k / plan.channels) * plan.channels) + (k % plan.channels);
      const Strips<R> right{packed_strip(group, columns.begin / kTileColumns<T>) + (filter_row * kTileColumns<T>),
                            kTileColumns<T>, strip_size()};
      const PatchColumns block = patch_columns(scratch, patches, plan.channels, k, k + count);
      for (Int row = rows.begin; row < rows.end; row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.end - row);
        const Matrix<R> left{scratch + plan.left_place, padded_stride(count + kWidth<T>)};
        pack_patches(left, image, patches, block, row, height);
        const Matrix<R> part = sums.from(row - rows.begin, 0);
        multiply<R>({part, left, right, height, columns.size(), count, k > 0});
        if (k + count == depth) finish(part, patches, row, height, first_column, columns.size());
      }
    }
  }

  [[gnu::noinline]] void correlate(Int task, R* scratch) const {
    const ProductCuts& cuts = plan.cuts;
    const Range columns = take_part(task, cuts.columns);
    const Range rows = take_part(task, cuts.rows);
    const Int group = take_digit(task, plan.groups);
    const Range pixels = take_part(task, cuts.depth);
    const Patches patches(plan, 0);
    const Matrix<R> sums = partial(pixels.part, group).from(0, columns.begin);
    for (Int pixel = pixels.begin; pixel < pixels.end; pixel += cuts.depth_block) {
      const Int count = min(cuts.depth_block, pixels.end - pixel);
      const Strips<R> right = pack_strips<T>(scratch + plan.right_place, target_of(group).from(pixel, columns.begin),
                                             count, columns.size());
      for (Int row = rows.begin; row < rows.end; row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.end - row);
        const Matrix<R> packed{scratch + plan.left_place, padded_stride(height + kWidth<T>)};
        pack_patches(packed, source + (group * plan.channels), patches,
                     patch_columns(scratch, patches, plan.channels, row, row + height), pixel, count);
        // The partial sums have room for whole vectors.
        multiply<R>({sums.from(row, 0), packed.transposed(), right, height, round_up(columns.size(), kWidth<T>), count,
                     pixel > pixels.begin});
      }
    }
  }
};

}  // namespace jute::kernel
