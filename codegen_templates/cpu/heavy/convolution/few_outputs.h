/// Convolutions with kColumns output channels, too few to fill a vector, such as those that give an image or its
/// gradient. Vectors run along the channels that are summed over, and their lanes are added at the end.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/spans.h"

namespace jute::kernel {

/// The packed filter is laid out as [tap, column, channel].
template <class T, int kColumns>
struct FewOutputs {
  using Acc = Accumulator<T>;
  using V = Accumulators<T>;

  const T* source;
  const T* filter;
  T* target;
  Acc* workspace;
  ConvolutionParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    if (params.mode == abi::ConvolutionMode::pack_filter) return pack_filter();
    const Patches patches(params, take_digit(task, params.phases));
    for_each_span(scratch, params, patches, part_of(params.cuts.rows, task), kColumns * stride(),
                  [&](const Span& span) JUTE_LAMBDA {
                    Span rest = span;
                    for (; rest.pixels >= kNeighbours; rest = rest.after(kNeighbours)) convolve<kNeighbours>(rest);
                    for (; rest.pixels > 0; rest = rest.after(1)) convolve<1>(rest);
                    finish_span(epilogue, span, {0, 0, kColumns});
                  });
  }

 private:
  /// How many pixels are computed together. Their sums and one vector of each column's weights fit in 16 registers.
  static constexpr int kNeighbours = kColumns == 1 ? 8 : (kColumns == 4 ? 2 : 4);

  JUTE_INLINE Int stride() const { return padded_stride(params.channels); }

  JUTE_INLINE void pack_filter() const {
    __builtin_memset(workspace, 0, params.taps * kColumns * stride() * sizeof(Acc));
    FilterStrides swapped = params.filter;
    swapped.channel = params.filter.column;
    swapped.column = params.filter.channel;
    copy_filter<Acc, T>(packed_filter(workspace, params.filter_taps, kColumns * stride(), stride()), {filter, swapped},
                        params.filter_taps, kColumns, params.channels);
  }

  template <int kPixels, class Load>
  JUTE_INLINE static void add_products(V (&sums)[kPixels * kColumns], Matrix<const T> pixels, Matrix<const Acc> weights,
                                       Load load) {
    V factors[kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) factors[j] = load_widened(weights.at(j, 0));
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      const V x = load(pixels.at(i, 0));
#pragma unroll
      for (int j = 0; j < kColumns; ++j) sums[(i * kColumns) + j] = fma(x, factors[j], sums[(i * kColumns) + j]);
    }
  }

  template <int kPixels>
  JUTE_INLINE void convolve(const Span& span) const {
    const Int whole = params.channels & -kWidth<T>;
    const Int rest = params.channels - whole;
    V sums[kPixels * kColumns];
#pragma unroll
    for (V& sum : sums) sum = V{};
    for (const Run* run = span.begin; run != span.end; ++run) {
      const Matrix<const T> pixels{source + span.origin + run->offset, span.source_step};
      const Matrix<const Acc> weights{workspace + run->position, stride()};
      for (Int c = 0; c < whole; c += kWidth<T>) {
        add_products<kPixels>(sums, pixels.from(0, c), weights.from(0, c),
                              [](const T* p) JUTE_LAMBDA { return load_widened(p); });
      }
      if (rest == 0) continue;
      add_products<kPixels>(sums, pixels.from(0, whole), weights.from(0, whole),
                            [&](const T* p) JUTE_LAMBDA { return load_widened(p, rest); });
    }
    const Matrix<T> to{target + (span.target_row * kColumns), span.row_step * kColumns};
#pragma unroll
    for (int n = 0; n < kPixels * kColumns; ++n) {
      *to.at(n / kColumns, n % kColumns) = static_cast<T>(narrowed<T>(sum_lanes(sums[n]))[0]);
    }
  }
};

}  // namespace jute::kernel
