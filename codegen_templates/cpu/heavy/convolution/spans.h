/// For the convolutions that read their source where it lies, a few pixels at a time.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/patches.h"

namespace jute::kernel {

/// Neighbouring pixels of a line, for which the same taps lie inside the source.
struct Span {
  Int pixels;
  /// Of the first pixel, and from each to the next.
  Int origin, source_step;
  Int target_row, row_step;
  /// Those taps. A run's place is its offset in the packed filter.
  const Run* begin;
  const Run* end;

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

/// Cuts `rows` of a phase into spans. `room` holds two runs for each tap.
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

JUTE_INLINE void finish_span(const Epilogue& epilogue, const Span& span, Range columns) {
  const Int together = span.row_step == 1 ? span.pixels : 1;
  for (Int i = 0; i < span.pixels; i += together) {
    const Int row = span.target_row + (i * span.row_step);
    epilogue(row, row + together, columns.begin, columns.end);
  }
}

}  // namespace jute::kernel
