/// Convolutions in which each channel has a filter of its own. There is no product to block, so vectors run along the
/// channels, one pixel at a time.
#pragma once

#include "codegen_templates/cpu/heavy/patches.h"

namespace jute::kernel {

/// Visits pixels in order, and gives the taps of each that lie inside the source. A run's place is its tap's offset in
/// a filter with `tap_stride`.
template <class Visit>
JUTE_INLINE void for_each_window(void* room, const Patches& patches, Int tap_stride, Int first, Int count,
                                 Visit visit) {
  const PatchColumns all = patch_columns(room, patches, 1, 0, patches.taps());
  for (Int tap = 0; tap < all.run_count; ++tap) all.runs[tap].place = patches.filter_tap(tap) * tap_stride;
  Pixel pixel = patches.pixel(first);
  for (Int i = 0; i < count; ++i, patches.advance(pixel)) {
    const Run* begin = all.runs;
    const Run* end = all.runs + all.run_count;
    if (!all.are_inside(patches, pixel)) {
      Run* kept = all.joined;
      for (const Run* run = begin; run != end; ++run) {
        kept->place = run->place;
        kept->offset = run->offset;
        kept += patches.is_inside(pixel, run->shift) ? 1 : 0;
      }
      begin = all.joined;
      end = kept;
    }
    visit(pixel, begin, end);
  }
}

constexpr int kDepthwiseVectors = 4;

/// One pixel's channels. `filter` can be read to the end of its last vector.
template <class T>
JUTE_INLINE void convolve_pixel(T* target, const T* source, const Real<T>* filter, Int channels, const Run* begin,
                                const Run* end) {
  using V = Reals<T>;
  Int c = 0;
  for (; c + (kDepthwiseVectors * kWidth<T>) <= channels; c += kDepthwiseVectors * kWidth<T>) {
    V sums[kDepthwiseVectors] = {};
    for (const Run* run = begin; run != end; ++run) {
      const T* const x = source + c + run->offset;
      const Real<T>* const w = filter + c + run->place;
#pragma unroll
      for (int j = 0; j < kDepthwiseVectors; ++j) {
        sums[j] = fma(load_reals(x + (j * kWidth<T>)), load_reals(w + (j * kWidth<T>)), sums[j]);
      }
    }
#pragma unroll
    for (int j = 0; j < kDepthwiseVectors; ++j) write(target + c + (j * kWidth<T>), narrowed<T>(sums[j]));
  }
  for (; c < channels; c += kWidth<T>) {
    V sum{};
    for (const Run* run = begin; run != end; ++run) {
      sum = fma(load_reals(source + c + run->offset, channels - c), load_reals(filter + c + run->place), sum);
    }
    store_reals(target + c, sum, channels - c);
  }
}

/// Adds one pixel's share to the filter's gradient, whose rows are whole vectors.
template <class T>
JUTE_INLINE void correlate_pixel(Real<T>* filter, const T* source, const T* upstream, Int channels, const Run* begin,
                                 const Run* end) {
  using V = Reals<T>;
  Int c = 0;
  for (; c + (kDepthwiseVectors * kWidth<T>) <= channels; c += kDepthwiseVectors * kWidth<T>) {
    V factors[kDepthwiseVectors];
#pragma unroll
    for (int j = 0; j < kDepthwiseVectors; ++j) factors[j] = load_reals(upstream + c + (j * kWidth<T>));
    for (const Run* run = begin; run != end; ++run) {
      const T* const x = source + c + run->offset;
      Real<T>* const w = filter + c + run->place;
#pragma unroll
      for (int j = 0; j < kDepthwiseVectors; ++j) {
        write(w + (j * kWidth<T>), fma(load_reals(x + (j * kWidth<T>)), factors[j], load_reals(w + (j * kWidth<T>))));
      }
    }
  }
  for (; c < channels; c += kWidth<T>) {
    const V factor = load_reals(upstream + c, channels - c);
    for (const Run* run = begin; run != end; ++run) {
      Real<T>* const w = filter + c + run->place;
      write(w, fma(load_reals(source + c + run->offset, channels - c), factor, load_reals(w)));
    }
  }
}

}  // namespace jute::kernel
