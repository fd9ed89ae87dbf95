/// A convolution's source as a matrix (im2col). Each target pixel has a row, its patch, ordered by tap and then by
/// channel. Only a few rows are ever in memory.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"
#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"
#include "codegen_templates/cpu/heavy/task.h"

namespace jute::kernel {

using abi::ConvolutionParams;
using abi::kSpatialAxes;
using abi::Run;

/// One axis of one phase. Pixel j is at target position first_position + j * phases. Its tap t is the filter's tap
/// first_tap + t * tap_skip, and reads source position j * stride + offset + t * tap_step.
struct Window {
  Int pixels, first_position;
  Int stride, offset;
  Int taps, first_tap, tap_step;
};

JUTE_INLINE Window window_of(const abi::ConvolutionAxis& axis, bool transposed, Int phase) {
  if (!transposed) return {axis.target_size, 0, axis.stride, -axis.padding, axis.taps, 0, axis.dilation};
  const Int reach = phase + axis.padding;
  Int first_tap = 0;
  while (first_tap < axis.taps && (reach - (first_tap * axis.dilation)) % axis.stride != 0) ++first_tap;
  return {.pixels = (axis.target_size - phase + axis.phases - 1) / axis.phases,
          .first_position = phase,
          .stride = 1,
          .offset = (reach - (first_tap * axis.dilation)) / axis.stride,
          .taps = (axis.taps - first_tap + axis.tap_skip - 1) / axis.tap_skip,
          .first_tap = first_tap,
          .tap_step = -axis.tap_skip * axis.dilation / axis.stride};
}

/// The innermost spatial axis. Pixels that differ only along it form a line.
constexpr int kAcross = kSpatialAxes - 1;

struct Pixel {
  Int image, at[kSpatialAxes];
};

/// Tells which of one pixel's runs lie inside the source.
struct Reach {
  u64 start[kSpatialAxes], size[kSpatialAxes];

  JUTE_INLINE bool has(const Run& run) const {
    return start[2] + run.shift[2] < size[2] && start[1] + run.shift[1] < size[1] && start[0] + run.shift[0] < size[0];
  }
};

/// The pixels and taps of one phase.
class Patches {
 public:
  [[gnu::noinline]] Patches(const ConvolutionParams& params, Int phase) : params_(params), pixels_(params.images) {
    for (Int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      windows_[axis] =
          window_of(params.axes[axis], params.transposed != 0, take_digit(phase, params.axes[axis].phases));
      pixels_ *= windows_[axis].pixels;
      taps_ *= windows_[axis].taps;
    }
  }

  JUTE_INLINE Int pixels() const { return pixels_; }
  JUTE_INLINE Int taps() const { return taps_; }

  [[gnu::noinline]] Pixel pixel(Int number) const {
    Pixel pixel{};
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) pixel.at[axis] = take_digit(number, windows_[axis].pixels);
    pixel.image = number;
    return pixel;
  }

  JUTE_INLINE Int rest_of_line(const Pixel& pixel) const { return windows_[kAcross].pixels - pixel.at[kAcross]; }

  /// Moves `pixel` on by `count`, which may be at most the rest of its line.
  JUTE_INLINE void advance(Pixel& pixel, Int count = 1) const {
    pixel.at[kAcross] += count - 1;
#pragma unroll
    for (int axis = kAcross; axis >= 0; --axis) {
      if (++pixel.at[axis] < windows_[axis].pixels) return;
      pixel.at[axis] = 0;
    }
    ++pixel.image;
  }

  /// Returns the middle of a line: the pixels that stay inside the source under every shift from `lowest` to `highest`.
  JUTE_INLINE Range middle(Int lowest, Int highest) const {
    const Window& window = windows_[kAcross];
    const Int last = floor_div(params_.axes[kAcross].source_size - 1 - highest, window.stride);
    return {0, -floor_div(lowest, window.stride), min(last + 1, window.pixels)};
  }

  /// Returns the distance in the source between neighbouring pixels of a line.
  JUTE_INLINE Int pixel_step() const { return windows_[kAcross].stride * params_.axes[kAcross].source_stride; }

  JUTE_INLINE Int target_row(const Pixel& pixel) const {
    Int row = pixel.image;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      const abi::ConvolutionAxis& sizes = params_.axes[axis];
      row = (row * sizes.target_size) + windows_[axis].first_position + (pixel.at[axis] * sizes.phases);
    }
    return row;
  }

  /// Returns the filter's number for this phase's `tap`.
  [[gnu::noinline]] Int filter_tap(Int tap) const {
    Int number = 0;
    Int scale = 1;
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      number +=
          scale * (windows_[axis].first_tap + (take_digit(tap, windows_[axis].taps) * params_.axes[axis].tap_skip));
      scale *= params_.axes[axis].taps;
    }
    return number;
  }

  /// Returns the offset in the source that a pixel's runs are relative to. It may lie outside the source.
  JUTE_INLINE Int origin(const Pixel& pixel) const {
    Int offset = pixel.image * params_.image_stride;
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      offset += pixel.at[axis] * windows_[axis].stride * params_.axes[axis].source_stride;
    }
    return offset;
  }

  JUTE_INLINE Reach reach(const Pixel& pixel) const {
    Reach reach{};
    for (int axis = 0; axis < kSpatialAxes; ++axis) {
      reach.start[axis] = pixel.at[axis] * windows_[axis].stride;
      reach.size[axis] = params_.axes[axis].source_size;
    }
    return reach;
  }

  /// Returns the run of all channels of one tap.
  JUTE_INLINE Run run_of(Int tap) const {
    Run run{.position = tap * params_.channels, .length = params_.channels, .offset = 0, .shift = {}};
    for (int axis = kSpatialAxes - 1; axis >= 0; --axis) {
      run.shift[axis] = windows_[axis].offset + (take_digit(tap, windows_[axis].taps) * windows_[axis].tap_step);
      run.offset += run.shift[axis] * params_.axes[axis].source_stride;
    }
    return run;
  }

 private:
  const ConvolutionParams& params_;
  Window windows_[kSpatialAxes];
  Int pixels_;
  Int taps_ = 1;
};

/// A range of columns of the matrix of patches, as runs to copy.
struct PatchColumns {
  /// One run for each tap.
  Run* runs;
  /// The same runs, with neighbours along the line joined. These are valid only in the middle of a line.
  Run* joined;
  Int run_count = 0, joined_count = 0;
  Range middle = {};

  /// Returns how many pixels from this one on are in the middle of its line. All of them have the same taps inside the
  /// source.
  JUTE_INLINE Int span(const Pixel& pixel) const {
    return pixel.at[kAcross] < middle.begin ? 0 : max(middle.end - pixel.at[kAcross], 0);
  }
};

/// Lists the runs of columns `begin` to `end`. `buffer` must hold two runs for each tap that these columns touch.
JUTE_ROUTINE PatchColumns patch_columns(void* buffer, const Patches& patches, Int channels, Int begin, Int end) {
  const Int first_tap = begin / channels;
  const Int taps = ((end + channels - 1) / channels) - first_tap;
  PatchColumns columns{static_cast<Run*>(buffer), static_cast<Run*>(buffer) + taps, taps};
  Int lowest = 0;
  Int highest = 0;
  for (Int i = 0; i < taps; ++i) {
    Run run = patches.run_of(first_tap + i);
    const Int skipped = max(begin - run.position, 0);
    run.length = min(run.length, end - run.position) - skipped;
    run.position += skipped - begin;
    run.offset += skipped;
    columns.runs[i] = run;
    lowest = i == 0 ? run.shift[kAcross] : min(lowest, run.shift[kAcross]);
    highest = i == 0 ? run.shift[kAcross] : max(highest, run.shift[kAcross]);
    Run* const last = columns.joined + columns.joined_count - 1;
    if (i > 0 && last->offset + last->length == run.offset && last->shift[0] == run.shift[0] &&
        last->shift[1] == run.shift[1]) {
      last->length += run.length;
    } else {
      columns.joined[columns.joined_count++] = run;
    }
  }
  columns.middle = patches.middle(lowest, highest);
  return columns;
}

/// Copies the patches of `count` pixels from `first` on, with zeros for padding. Each row of `to` must have a vector to
/// spare.
template <class T>
JUTE_ROUTINE void pack_patches(Matrix<Accumulator<T>> to, const T* source, const Patches& patches,
                               const PatchColumns& columns, Int first, Int count) {
  const Int step = patches.pixel_step();
  Pixel pixel = patches.pixel(first);
  for (Int done = 0; done < count;) {
    const Int span = columns.span(pixel);
    const Int pixels = min(max(span, 1), count - done);
    const T* const origin = source + patches.origin(pixel);
    const Reach reach = patches.reach(pixel);
    const Run* run = span > 0 ? columns.joined : columns.runs;
    for (const Run* const end = run + (span > 0 ? columns.joined_count : columns.run_count); run != end; ++run) {
      const Matrix<Accumulator<T>> destination = to.from(done, run->position);
      const T* const from = origin + run->offset;
      const Int length = run->length;
      if (!reach.has(*run)) {
        for (Int i = 0; i < pixels; ++i) {
          for (Int k = 0; k < length; k += kWidth<T>) write(destination.at(i, 0) + k, Accumulators<T>{});
        }
      } else if (length < kWidth<T>) {
        for (Int i = 0; i < pixels; ++i) write(destination.at(i, 0), load_widened(from + (i * step), length));
      } else {
        for (Int i = 0; i < pixels; ++i) copy_vectors(destination.at(i, 0), from + (i * step), length);
      }
    }
    done += pixels;
    patches.advance(pixel, pixels);
  }
}

}  // namespace jute::kernel
