/// Walks a target's pixels for the kernels that read their source in place, with no packed patches.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/patches.h"

namespace jute::kernel {

/// Neighbouring pixels of a line, for which the same taps lie inside the source.
struct Span {
  Int pixels;
  /// The first pixel's offset in the source and its row in the target, each with the step to the next pixel.
  Int origin, source_step;
  Int target_row, row_step;
  /// The taps that lie inside. Here a run's `position` is its offset in the packed filter.
  const Run* begin;
  const Run* end;

  /// Returns the span without its first `count` pixels.
  JUTE_INLINE Span after(Int count) const {
    return {pixels - count,
            origin + (count * source_step),
            source_step,
            target_row + (count * row_step),
            row_step,
            begin,
            end};
  }
};

/// Cuts the pixels `rows` of a phase into spans, and visits each. `buffer` must hold two runs for each tap.
template <class Visit>
JUTE_INLINE void for_each_span(void* buffer, const ConvolutionParams& params, const Patches& patches, Range rows,
                               Int tap_stride, Visit visit) {
  const PatchColumns all = patch_columns(buffer, patches, params.channels, 0, patches.taps() * params.channels);
  for (Int tap = 0; tap < all.run_count; ++tap) all.runs[tap].position = patches.filter_tap(tap) * tap_stride;
  Pixel pixel = patches.pixel(rows.begin);
  for (Int left = min(rows.end, patches.pixels()) - rows.begin; left > 0;) {
    const Reach reach = patches.reach(pixel);
    Run* kept = all.joined;
    for (const Run *run = all.runs, *end = run + all.run_count; run != end; ++run) {
      if (!reach.has(*run)) continue;
      kept->position = run->position;
      kept->offset = run->offset;
      ++kept;
    }
    const Int count = min(max(all.span(pixel), 1), left);
    visit(Span{count, patches.origin(pixel), patches.pixel_step(), patches.target_row(pixel),
               params.axes[kAcross].phases, all.joined, kept});
    left -= count;
    patches.advance(pixel, count);
  }
}

/// Runs the epilogue on a span's pixels, in one call if they are neighbours in the target.
JUTE_INLINE void finish_span(const Epilogue& epilogue, const Span& span, Range columns) {
  const Int together = span.row_step == 1 ? span.pixels : 1;
  for (Int i = 0; epilogue.kernel != nullptr && i < span.pixels; i += together) {
    const Int row = span.target_row + (i * span.row_step);
    epilogue(row, row + together, columns.begin, columns.end);
  }
}

}  // namespace jute::kernel
