/// The general convolution kernel: any convolution and its two gradients, as products with the matrix of patches.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/spans.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

template <class T>
struct Convolution {
  using Acc = Accumulator<T>;
  using Mode = abi::ConvolutionMode;

  const T* source;
  T* filter;
  T* target;
  Acc* workspace;
  ConvolutionParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    switch (params.mode) {
      case Mode::pack_filter: return pack_filter(task, scratch);
      case Mode::convolve: return convolve(task, scratch);
      case Mode::correlate: return correlate(task, scratch);
      case Mode::unpack_filter: return unpack_filter(task, scratch);
    }
  }

 private:
  JUTE_INLINE Int patch_size() const { return params.taps * params.channels; }
  JUTE_INLINE Int strip_size() const { return (patch_size() + 1) * params.strips.size; }
  JUTE_INLINE Acc* packed_strip(Int group, Int strip) const {
    return workspace + (((group * params.strips.parts) + strip) * strip_size());
  }

  JUTE_INLINE Matrix<Acc> partial(Int part, Int group) const {
    const Int stride = padded_stride(params.columns);
    return {workspace + (((part * params.groups) + group) * patch_size() * stride), stride};
  }

  JUTE_INLINE Matrix<T> target_of(Int group) const {
    return {target + (group * params.columns), params.groups * params.columns};
  }

  /// Copies weights through `buffer`. In the workspace a channel's taps are so far apart that they share a cache set,
  /// so the transposition is done in the buffer, where they are neighbours.
  template <class To, class From>
  JUTE_INLINE void copy_through(Acc* buffer, const Filter<To>& to, const Filter<const From>& from, Int channels,
                                Int columns) const {
    const Filter<Acc> between =
        packed_filter(buffer, params.filter_taps, kTileColumns<T>, params.taps * kTileColumns<T>);
    copy_filter(between, from, params.filter_taps, channels, columns);
    copy_filter<To, Acc>(to, {buffer, between.strides}, params.filter_taps, channels, columns);
  }

  [[gnu::noinline]] void pack_filter(Int task, Acc* scratch) const {
    const Range channels = take_part(task, params.filter_channels);
    const Range strip = take_part(task, params.strips);
    const Int width = params.strips.size;
    const Filter<Acc> to =
        packed_filter(packed_strip(task, strip.part), params.filter_taps, params.channels * width, width)
            .from(channels.begin, 0);
    if (strip.size() < width)
      clear_matrix<Acc>({to.data, params.channels * width}, params.taps, channels.size() * width);
    const Filter<const T> from{filter + (task * params.filter.group), params.filter};
    copy_through(scratch, to, from.from(channels.begin, strip.begin), channels.size(), strip.size());
  }

  [[gnu::noinline]] void unpack_filter(Int task, Acc* scratch) const {
    const Range channels = take_part(task, params.filter_channels);
    const Range strip = take_part(task, params.strips);
    const Matrix<Acc> total = partial(0, task).from(channels.begin, strip.begin);
    for (Int part = 1; part < params.cuts.depth.parts; ++part) {
      const Matrix<Acc> more = partial(part, task).from(channels.begin, strip.begin);
      for (Int row = 0; row < patch_size(); row += params.channels) {
        for (Int i = row; i < row + channels.size(); ++i) add_row(total.at(i, 0), more.at(i, 0), strip.size());
      }
    }
    const Filter<T> to{filter + (task * params.filter.group), params.filter};
    const auto from =
        packed_filter<const Acc>(total.data, params.filter_taps, params.channels * total.row_stride, total.row_stride);
    copy_through(scratch, to.from(channels.begin, strip.begin), from, channels.size(), strip.size());
  }

  /// Moves the sums of `count` pixels to the target, unless they were computed in place, and runs the epilogue.
  JUTE_INLINE void finish(Matrix<Acc> sums, const Patches& patches, Int first, Int count, Int column,
                          Int columns) const {
    Pixel pixel = patches.pixel(first);
    for (Int i = 0; i < count;) {
      // The pixels of a phase are evenly spaced only within a line.
      const Span span{.pixels = params.phases == 1 ? count : min(count - i, patches.rest_of_line(pixel)),
                      .target_row = patches.target_row(pixel),
                      .row_step = params.axes[kAcross].phases};
      const Matrix<T> to = target_of(0).from(span.target_row, column);
      if (static_cast<void*>(to.data) != sums.data)
        copy_matrix<T, Acc>({to.data, to.row_stride * span.row_step}, sums.from(i, 0), span.pixels, columns);
      finish_span(epilogue, span, {0, column, column + columns});
      i += span.pixels;
      patches.advance(pixel, span.pixels);
    }
  }

  [[gnu::noinline]] void convolve(Int task, Acc* scratch) const {
    const ProductCuts& cuts = params.cuts;
    const Int group = take_digit(task, params.groups);
    const Patches patches(params, take_digit(task, params.phases));
    const Range columns = take_part(task, cuts.columns);
    Range rows = take_part(task, cuts.rows);
    rows.end = min(rows.end, patches.pixels());
    const T* const image = source + (group * params.channels);
    const Int first_column = (group * params.columns) + columns.begin;

    Matrix<Acc> sums{scratch + params.sums_offset, padded_stride(columns.size())};
    if constexpr (!kIsHalf<T>) {
      if (params.phases == 1) sums = target_of(0).from(rows.begin, first_column);
    }
    const Int depth = patches.taps() * params.channels;
    if (depth == 0) {
      clear_matrix(sums, rows.size(), columns.size());
      finish(sums, patches, rows.begin, rows.size(), first_column, columns.size());
    }
    // A phase's taps are not neighbours in the packed filter, so with phases a block of the depth ends with its tap.
    const Int stretch = patches.taps() == params.taps ? depth : params.channels;
    for (Int k = 0, count = 0; k < depth; k += count) {
      count = min(cuts.depth_block, stretch - (k % stretch));
      const Int filter_row = (patches.filter_tap(k / params.channels) * params.channels) + (k % params.channels);
      const Strips<Acc> right{packed_strip(group, columns.begin / kTileColumns<T>) + (filter_row * kTileColumns<T>),
                              kTileColumns<T>, strip_size()};
      const PatchColumns block = patch_columns(scratch, patches, params.channels, k, k + count);
      for (Int row = rows.begin; row < rows.end; row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.end - row);
        const Matrix<Acc> left{scratch + params.left_offset, padded_stride(count + kWidth<T>)};
        pack_patches(left, image, patches, block, row, height);
        const Matrix<Acc> part = sums.from(row - rows.begin, 0);
        multiply<Acc>({part, left, right, height, columns.size(), count, k > 0});
        if (k + count == depth) finish(part, patches, row, height, first_column, columns.size());
      }
    }
  }

  /// Computes one task's partial sums of the weights' gradient.
  [[gnu::noinline]] void correlate(Int task, Acc* scratch) const {
    const ProductCuts& cuts = params.cuts;
    const Range columns = take_part(task, cuts.columns);
    const Range rows = take_part(task, cuts.rows);
    const Int group = take_digit(task, params.groups);
    const Range pixels = take_part(task, cuts.depth);
    const Patches patches(params, 0);
    const Matrix<Acc> sums = partial(pixels.part, group).from(0, columns.begin);
    for (Int pixel = pixels.begin; pixel < pixels.end; pixel += cuts.depth_block) {
      const Int count = min(cuts.depth_block, pixels.end - pixel);
      const Strips<Acc> right = pack_strips<T>(scratch + params.right_offset,
                                               target_of(group).from(pixel, columns.begin), count, columns.size());
      for (Int row = rows.begin; row < rows.end; row += cuts.row_block) {
        const Int height = min(cuts.row_block, rows.end - row);
        const Matrix<Acc> packed{scratch + params.left_offset, padded_stride(height + kWidth<T>)};
        pack_patches(packed, source + (group * params.channels), patches,
                     patch_columns(scratch, patches, params.channels, row, row + height), pixel, count);
        // The partial sums have room for whole vectors.
        multiply<Acc>({sums.from(row, 0), packed.transposed(), right, height, round_up(columns.size(), kWidth<T>),
                       count, pixel > pixels.begin});
      }
    }
  }
};

}  // namespace jute::kernel
