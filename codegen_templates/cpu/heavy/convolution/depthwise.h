/// Depthwise convolutions, and others with narrow groups.
///
/// Each group has kGroup channels in and out, where kGroup divides the vector's width and is 1 for a depthwise
/// convolution. Such groups are too narrow for a product, so vectors run across the groups, along all the channels.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/spans.h"

namespace jute::kernel {

/// In the workspace, the filter and its gradient are laid out as [tap, channel of the group, column of any group].
template <class T, int kGroup>
struct Depthwise {
  using Acc = Accumulator<T>;
  using V = Accumulators<T>;
  using Mode = abi::ConvolutionMode;

  const T* source;
  T* filter;
  T* target;
  Acc* workspace;
  ConvolutionParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    switch (params.mode) {
      case Mode::pack_filter: return pack_filter(part_of(params.strips, task));
      case Mode::convolve: return convolve(task, scratch);
      case Mode::correlate: return correlate(task, scratch);
      case Mode::unpack_filter: return unpack_filter(part_of(params.strips, task));
    }
  }

 private:
  static constexpr Int kStep = kWidth<T>;
  /// How many neighbouring pixels share each load of a weight.
  static constexpr int kNeighbours = 4;

  /// Some neighbouring pixels, and those of their taps that lie inside the source.
  struct Pixels {
    Matrix<const T> source;
    Matrix<T> target;
    Matrix<Acc> filter;
    const Run* begin;
    const Run* end;
  };

  JUTE_INLINE Int all_columns() const { return params.groups * kGroup; }
  JUTE_INLINE Int filter_rows() const { return params.taps * kGroup; }
  JUTE_INLINE Matrix<Acc> packed(Int part) const {
    const Int stride = padded_stride(all_columns());
    return {workspace + (part * filter_rows() * stride), stride};
  }

  /// Calls copy(user's filter, packed filter, count) for each stretch of columns that is evenly spaced in the user's
  /// filter.
  template <class Copy>
  JUTE_INLINE void for_each_group(Range columns, Copy copy) const {
    FilterStrides strides = params.filter;
    if constexpr (kGroup == 1) strides.column = strides.group;
    const Int together = strides.group == kGroup * strides.column ? columns.size() : kGroup;
    const Matrix<Acc> rows = packed(0);
    for (Int column = columns.begin; column < columns.end; column += together) {
      copy(Filter<T>{filter + (column / kGroup * strides.group), strides},
           packed_filter(rows.at(0, column), params.filter_taps, kGroup * rows.row_stride, rows.row_stride), together);
    }
  }

  JUTE_INLINE void pack_filter(Range columns) const {
    clear_matrix(packed(0).from(0, columns.begin), filter_rows(), round_up(columns.size(), kStep));
    for_each_group(columns, [&](Filter<T> from, Filter<Acc> to, Int count) JUTE_LAMBDA {
      copy_filter<Acc, T>(to, {from.data, from.strides}, params.filter_taps, kGroup, count);
    });
  }

  JUTE_INLINE void unpack_filter(Range columns) const {
    for (Int part = 1; part < params.cuts.depth.parts; ++part) {
      for (Int row = 0; row < filter_rows(); ++row) {
        add_row(packed(0).at(row, columns.begin), packed(part).at(row, columns.begin), columns.size());
      }
    }
    for_each_group(columns, [&](Filter<T> to, Filter<Acc> from, Int count) JUTE_LAMBDA {
      copy_filter<T, Acc>(to, {from.data, from.strides}, params.filter_taps, kGroup, count);
    });
  }

  /// Returns, in each lane, channel kChannel of that lane's group. `x` is the vector at `p`.
  template <int kChannel>
  JUTE_INLINE static V channel_of(V x, const T* p) {
    if constexpr (kGroup == kStep && !kIsHalf<T>) {
      return p[kChannel];
    } else {
      return shuffle<[](int lane) { return (lane & -kGroup) + kChannel; }>(x, x);
    }
  }

  template <bool kWhole>
  JUTE_INLINE static V fetch(const T* p, Int count) {
    if constexpr (kWhole) {
      return load_widened(p);
    } else {
      return load_widened(p, count);
    }
  }

  /// Applies one tap to one vector of columns. `values` are the sums, or the upstream if kGradient.
  template <bool kGradient, int kPixels, int kChannel = 0>
  JUTE_INLINE static void apply_tap(V (&values)[kPixels], const V (&x)[kPixels], Matrix<const T> from,
                                    Matrix<Acc> weights) {
    V weight = load_widened(weights.at(kChannel, 0));
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      if constexpr (kGradient) {
        weight = fma(channel_of<kChannel>(x[i], from.at(i, 0)), values[i], weight);
      } else {
        values[i] = fma(channel_of<kChannel>(x[i], from.at(i, 0)), weight, values[i]);
      }
    }
    if constexpr (kGradient) write(weights.at(kChannel, 0), weight);
    if constexpr (kChannel + 1 < kGroup) apply_tap<kGradient, kPixels, kChannel + 1>(values, x, from, weights);
  }

  /// Applies all taps to kVectors vectors from `column` on. Unless kWhole, it takes one vector of at most `count`
  /// columns.
  template <bool kGradient, int kPixels, int kVectors, bool kWhole>
  JUTE_INLINE static void apply_taps(const Pixels& pixels, Int column, Int count) {
    V values[kVectors][kPixels];
#pragma unroll
    for (int n = 0; n < kVectors * kPixels; ++n) {
      const T* const address = pixels.target.at(n % kPixels, column + (n / kPixels * kStep));
      values[n / kPixels][n % kPixels] = kGradient ? fetch<kWhole>(address, count) : V{};
    }
    for (const Run* run = pixels.begin; run != pixels.end; ++run) {
      const Matrix<const T> from = pixels.source.from(0, column + run->offset);
      const Matrix<Acc> weights = pixels.filter.from(0, column + run->position);
#pragma unroll
      for (int j = 0; j < kVectors; ++j) {
        V x[kPixels];
#pragma unroll
        for (int i = 0; i < kPixels; ++i) x[i] = fetch<kWhole>(from.at(i, j * kStep), count);
        apply_tap<kGradient>(values[j], x, from.from(0, j * kStep), weights.from(0, j * kStep));
      }
    }
    if constexpr (!kGradient) {
#pragma unroll
      for (int n = 0; n < kVectors * kPixels; ++n) {
        T* const address = pixels.target.at(n % kPixels, column + (n / kPixels * kStep));
        store_narrowed(address, values[n / kPixels][n % kPixels], kWhole ? kStep : count);
      }
    }
  }

  template <bool kGradient, int kPixels>
  JUTE_INLINE static void apply(const Pixels& pixels, Int columns) {
    constexpr int kVectors = kPixels == 1 ? 4 : 2;
    Int c = 0;
    for (; c + (kVectors * kStep) <= columns; c += kVectors * kStep) {
      apply_taps<kGradient, kPixels, kVectors, true>(pixels, c, 0);
    }
    for (; c < columns; c += kStep) apply_taps<kGradient, kPixels, 1, false>(pixels, c, columns - c);
  }

  /// Applies the filter to the pixels `rows` of a phase, or sums its gradient over them. `weights` start at the first
  /// of `columns`.
  template <bool kGradient>
  JUTE_INLINE void sweep(void* buffer, const Patches& patches, Range rows, Range columns, Matrix<Acc> weights) const {
    const auto pixels_of = [&](const Span& span) JUTE_LAMBDA {
      return Pixels{{source + span.origin + columns.begin, span.source_step},
                    {target + (span.target_row * all_columns()) + columns.begin, span.row_step * all_columns()},
                    weights,
                    span.begin,
                    span.end};
    };
    for_each_span(buffer, params, patches, rows, kGroup * weights.row_stride, [&](const Span& span) JUTE_LAMBDA {
      Span rest = span;
      for (; rest.pixels >= kNeighbours; rest = rest.after(kNeighbours)) {
        apply<kGradient, kNeighbours>(pixels_of(rest), columns.size());
      }
      for (; rest.pixels > 0; rest = rest.after(1)) apply<kGradient, 1>(pixels_of(rest), columns.size());
      if constexpr (!kGradient) finish_span(epilogue, span, columns);
    });
  }

  [[gnu::noinline]] void convolve(Int task, Acc* scratch) const {
    const Patches patches(params, take_digit(task, params.phases));
    const Range columns = take_part(task, params.cuts.columns);
    sweep<false>(scratch, patches, part_of(params.cuts.rows, task), columns, packed(0).from(0, columns.begin));
  }

  [[gnu::noinline]] void correlate(Int task, Acc* scratch) const {
    const Range columns = take_part(task, params.cuts.columns);
    const Range pixels = take_part(task, params.cuts.depth);
    // Sums go to the scratch first. In the workspace, the hardware prefetcher would keep taking the neighbouring
    // thread's cache lines away from it.
    const Matrix<Acc> sums{scratch + params.sums_offset, padded_stride(columns.size())};
    clear_matrix(sums, 1, filter_rows() * sums.row_stride);
    sweep<true>(scratch, Patches(params, 0), pixels, columns, sums);
    copy_matrix<Acc, Acc>(packed(pixels.part).from(0, columns.begin), sums, filter_rows(),
                          round_up(columns.size(), kStep));
  }
};

}  // namespace jute::kernel
