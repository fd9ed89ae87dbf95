/// Convolutions to kColumns channels, too few to fill a vector: those that give an image, or an image's gradient.
/// Vectors run along the channels that are summed over, and their lanes are added last.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/spans.h"

namespace jute::kernel {

/// The packed filter lies as [tap, column, channel].
template <class T, int kColumns>
struct Thin {
  using R = Real<T>;
  using V = Reals<T>;

  const T* source;
  const T* filter;
  T* target;
  R* workspace;
  ConvolutionPlan plan;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, R* scratch) const {
    if (plan.stage == abi::ConvolutionStage::pack_filter) return pack_filter();
    const Patches patches(plan, take_digit(task, plan.phases));
    for_each_span(scratch, plan, patches, part_of(plan.cuts.rows, task), kColumns * stride(),
                  [&](const Span& span) JUTE_LAMBDA {
                    Span rest = span;
                    for (; rest.pixels >= kNeighbours; rest = rest.after(kNeighbours)) convolve<kNeighbours>(rest);
                    for (; rest.pixels > 0; rest = rest.after(1)) convolve<1>(rest);
                    finish_span(epilogue, span, {0, 0, kColumns});
                  });
  }

 private:
  /// So many that their sums and one vector of each column fit in 16 registers.
  static constexpr int kNeighbours = kColumns == 1 ? 8 : (kColumns == 4 ? 2 : 4);

  JUTE_INLINE Int stride() const { return padded_stride(plan.channels); }

  JUTE_INLINE void pack_filter() const {
    __builtin_memset(workspace, 0, plan.taps * kColumns * stride() * sizeof(R));
    FilterStrides turned = plan.filter;
    turned.channel = plan.filter.column;
    turned.column = plan.filter.channel;
    copy_filter<R, T>(packed_filter(workspace, plan.filter_taps, kColumns * stride(), stride()), {filter, turned},
                      plan.filter_taps, kColumns, plan.channels);
  }

  template <int kPixels, class Load>
  JUTE_INLINE static void add_products(V (&sums)[kPixels * kColumns], Matrix<const T> pixels, Matrix<const R> weights,
                                       Load load) {
    V factors[kColumns];
#pragma unroll
    for (int j = 0; j < kColumns; ++j) factors[j] = load_reals(weights.at(j, 0));
#pragma unroll
    for (int i = 0; i < kPixels; ++i) {
      const V x = load(pixels.at(i, 0));
#pragma unroll
      for (int j = 0; j < kColumns; ++j) sums[(i * kColumns) + j] = fma(x, factors[j], sums[(i * kColumns) + j]);
    }
  }

  template <int kPixels>
  JUTE_INLINE void convolve(const Span& span) const {
    const Int whole = plan.channels & -kWidth<T>;
    const Int rest = plan.channels - whole;
    V sums[kPixels * kColumns];
#pragma unroll
    for (V& sum : sums) sum = V{};
    for (const Run* run = span.begin; run != span.end; ++run) {
      const Matrix<const T> pixels{source + span.origin + run->offset, span.source_step};
      const Matrix<const R> weights{workspace + run->place, stride()};
      for (Int c = 0; c < whole; c += kWidth<T>) {
        add_products<kPixels>(sums, pixels.from(0, c), weights.from(0, c),
                              [](const T* p) JUTE_LAMBDA { return load_reals(p); });
      }
      if (rest == 0) continue;
      add_products<kPixels>(sums, pixels.from(0, whole), weights.from(0, whole),
                            [&](const T* p) JUTE_LAMBDA { return load_reals(p, rest); });
    }
    const Matrix<T> to{target + (span.target_row * kColumns), span.row_step * kColumns};
#pragma unroll
    for (int n = 0; n < kPixels * kColumns; ++n) {
      *to.at(n / kColumns, n % kColumns) = static_cast<T>(narrowed<T>(sum_lanes(sums[n]))[0]);
    }
  }
};

}  // namespace jute::kernel
