/// A convolution's source as a matrix with a row for each target pixel: its patch, ordered by tap and then channel.
/// Only a few rows of that exist at a time.
#pragma once

#include "codegen_templates/cpu/heavy/convolution_plan.h"
#include "codegen_templates/cpu/heavy/real.h"
#include "codegen_templates/cpu/heavy/task.h"

namespace jute::kernel {

using abi::ConvolutionPlan;
using abi::kSpatialAxes;
using abi::Run;

/// One axis of one phase. Pixel j is target place first_place + j * phases. Its tap t is the filter's
/// first_tap + t * tap_skip, and reads source place j * stride + offset + t * tap_step.
struct Window {
  Int pixels, first_place;
  Int stride, offset;
  Int taps, first_tap, tap_step;
};

JUTE_INLINE Window window_of(const abi::ConvolutionAxis& axis, bool transposed, Int phase) {
  if (!transposed) return {axis.target_size, 0, axis.stride, -axis.padding, axis.taps, 0, axis.dilation};
  const Int reach = phase + axis.padding;
  Int first_tap = 0;
  while (first_tap < axis.taps && (reach - (first_tap * axis.dilation)) % axis.stride != 0) ++first_tap;
  return {.pixels = (axis.target_size - phase + axis.phases - 1) / axis.phases,
          .first_place = phase,
          .stride = 1,
          .offset = (reach - (first_tap * axis.dilation)) / axis.stride,
          .taps = (axis.taps - first_tap + axis.tap_skip - 1) / axis.tap_skip,
          .first_tap = first_tap,
          .tap_step = -axis.tap_skip * axis.dilation / axis.stride};
}

struct Pixel {
  Int image, at[kSpatialAxes];
};

/// The pixels and taps of one phase.
class Patches {
 public:
  [[gnu::noinline]] Patches(const ConvolutionPlan& plan, Int phase) : plan_(plan), pixels_(plan.images) {
    for (Int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      windows_[axis] = window_of(plan.axes[axis], plan.transposed != 0, take_digit(phase, plan.axes[axis].phases));
      pixels_ *= windows_[axis].pixels;
      taps_ *= windows_[axis].taps;
    }
  }

  JUTE_INLINE Int pixels() const { return pixels_; }
  JUTE_INLINE Int taps() const { return taps_; }

  JUTE_INLINE Pixel pixel(Int number) const {
    Pixel pixel{};
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) pixel.at[axis] = take_digit(number, windows_[axis].pixels);
    pixel.image = number;
    return pixel;
  }

  JUTE_INLINE void advance(Pixel& pixel) const {
#pragma unroll
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      if (++pixel.at[axis] < windows_[axis].pixels) return;
      pixel.at[axis] = 0;
    }
    ++pixel.image;
  }

  JUTE_INLINE Int target_row(const Pixel& pixel) const {
    Int row = pixel.image;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      const abi::ConvolutionAxis& sizes = plan_.axes[axis];
      row = (row * sizes.target_size) + windows_[axis].first_place + (pixel.at[axis] * sizes.phases);
    }
    return row;
  }

  /// The number in the filter of this phase's `tap`.
  JUTE_INLINE Int filter_tap(Int tap) const {
    Int number = 0;
    Int scale = 1;
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      number += scale * (windows_[axis].first_tap + (take_digit(tap, windows_[axis].taps) * plan_.axes[axis].tap_skip));
      scale *= plan_.axes[axis].taps;
    }
    return number;
  }

  /// Where in the source a pixel's runs start from. It may be outside.
  JUTE_INLINE Int origin(const Pixel& pixel) const {
    Int offset = pixel.image * plan_.image_stride;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      offset += pixel.at[axis] * windows_[axis].stride * plan_.axes[axis].source_stride;
    }
    return offset;
  }

  JUTE_INLINE bool is_inside(const Pixel& pixel, const Int (&shift)[kSpatialAxes]) const {
    bool inside = true;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      const Int place = (pixel.at[axis] * windows_[axis].stride) + shift[axis];
      inside &= static_cast<u64>(place) < static_cast<u64>(plan_.axes[axis].source_size);
    }
    return inside;
  }

  /// The whole of one tap.
  JUTE_INLINE Run run_of(Int tap) const {
    Run run{.place = tap * plan_.channels, .length = plan_.channels, .offset = 0, .shift = {}};
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      run.shift[axis] = windows_[axis].offset + (take_digit(tap, windows_[axis].taps) * windows_[axis].tap_step);
      run.offset += run.shift[axis] * plan_.axes[axis].source_stride;
    }
    return run;
  }

 private:
  const ConvolutionPlan& plan_;
  Window windows_[kSpatialAxes];
  Int pixels_;
  Int taps_ = 1;
};

/// Some consecutive columns of the patches.
struct PatchColumns {
  /// One for each tap.
  Run* runs;
  /// The same with neighbours joined, for pixels whose taps are all inside.
  Run* joined;
  Int run_count = 0, joined_count = 0;
  Int lowest[kSpatialAxes] = {}, highest[kSpatialAxes] = {};

  JUTE_INLINE bool are_inside(const Patches& patches, const Pixel& pixel) const {
    return patches.is_inside(pixel, lowest) && patches.is_inside(pixel, highest);
  }
};

/// `room` holds two runs for each tap that the columns touch.
JUTE_ROUTINE PatchColumns patch_columns(void* room, const Patches& patches, Int channels, Int begin, Int end) {
  const Int first_tap = begin / channels;
  const Int taps = ((end + channels - 1) / channels) - first_tap;
  PatchColumns columns{static_cast<Run*>(room), static_cast<Run*>(room) + taps, taps};
  for (Int i = 0; i < taps; ++i) {
    Run run = patches.run_of(first_tap + i);
    const Int skipped = max(begin - run.place, 0);
    run.length = min(run.length, end - run.place) - skipped;
    run.place += skipped - begin;
    run.offset += skipped;
    columns.runs[i] = run;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      columns.lowest[axis] = i == 0 ? run.shift[axis] : min(columns.lowest[axis], run.shift[axis]);
      columns.highest[axis] = i == 0 ? run.shift[axis] : max(columns.highest[axis], run.shift[axis]);
    }
    Run* const next = columns.joined + columns.joined_count;
    if (i > 0 && next[-1].offset + next[-1].length == run.offset) {
      next[-1].length += run.length;
    } else {
      *next = run;
      ++columns.joined_count;
    }
  }
  return columns;
}

/// Copies the patches of `count` pixels. Each row of `to` has a vector to spare.
template <class T>
JUTE_ROUTINE void pack_patches(Matrix<Real<T>> to, const T* source, const Patches& patches, const PatchColumns& columns,
                               Int first, Int count) {
  Pixel pixel = patches.pixel(first);
  for (Int i = 0; i < count; ++i, patches.advance(pixel)) {
    Real<T>* const row = to.at(i, 0);
    const T* const origin = source + patches.origin(pixel);
    const bool all_inside = columns.are_inside(patches, pixel);
    const Run* run = all_inside ? columns.joined : columns.runs;
    for (const Run* const end = run + (all_inside ? columns.joined_count : columns.run_count); run != end; ++run) {
      Real<T>* const place = row + run->place;
      const Int length = run->length;
      if (!all_inside && !patches.is_inside(pixel, run->shift)) {
        for (Int k = 0; k < length; k += kWidth<T>) write(place + k, Reals<T>{});
      } else if (length < kWidth<T>) {
        write(place, load_reals(origin + run->offset, length));
      } else {
        copy_row(place, origin + run->offset, length);
      }
    }
  }
}

}  // namespace jute::kernel
