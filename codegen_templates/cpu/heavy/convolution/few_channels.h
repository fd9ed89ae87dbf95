/// Convolutions of stride 1 whose channels do not fill vectors. Vectors run along the pixels instead.
///
/// Each channel is copied to a plane, in which all lines of all images follow each other with their padding. There a
/// tap lies equally far from every pixel, so the convolution is one-dimensional, and no patch is ever copied. The
/// results at the padding's places are dropped.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/few_channels_params.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

template <class R>
struct Planar {
  using V = Reals<R>;
  using Stage = abi::PlanarStage;
  using Step = abi::PlanarStep;

  const R* source;
  R* filter;
  R* target;
  R* workspace;
  abi::PlanarPlan plan;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, R* scratch) const {
    const Step* const steps = list_steps(scratch);
    if (plan.stage == Stage::add_partials) return add_partials(task, steps);
    const Range columns = take_part(task, plan.column_parts);
    const Range places = part_of(plan.places, task);
    R** const pixels = reinterpret_cast<R**>(scratch + plan.pixels_place);
    const Matrix<R> planes{scratch + plan.source_place, plan.source_stride};
    const Matrix<R> target_planes{scratch + plan.target_place, plan.target_stride};
    if (plan.stage == Stage::correlate) clear_matrix(partial(task).from(columns.begin, 0), columns.size(), depth());
    for (Int first = places.begin; first < places.end; first += plan.block) {
      const Range block{task, first, min(first + plan.block, places.end)};
      const Int span = round_up(block.size(), kTileColumns<R>) + plan.highest - plan.lowest;
      list_pixels(pixels, source, plan.source, first + plan.lowest, span);
      copy_to_planes(planes, pixels, span, plan.channels);
      list_pixels(pixels, target + columns.begin, plan.target, first, block.size());
      if (plan.stage == Stage::correlate) {
        copy_to_planes(target_planes, pixels, block.size(), columns.size());
        correlate(target_planes, pixels, planes.data, steps, block, columns);
        continue;
      }
      convolve(target_planes, planes.data, steps, block);
      copy_from_planes(pixels, target_planes, block.size(), plan.columns);
      const Range rows{0, pixels_before(block.begin), pixels_before(block.end)};
      if (rows.size() > 0) epilogue(rows.begin, rows.end, 0, plan.columns);
    }
  }

 private:
  /// With kPlanarColumns, as many sums as a product's tile has.
  static constexpr int kSteps = kTileRows * kTileVectors / abi::kPlanarColumns;

  JUTE_INLINE Int depth() const { return plan.channels * plan.down.taps * plan.across.taps; }
  JUTE_INLINE Matrix<R> partial(Int part) const {
    return Matrix<R>{workspace, padded_stride(depth())}.from(part * plan.columns, 0);
  }

  JUTE_INLINE const Step* list_steps(void* room) const {
    const abi::PlanarAxis& down = plan.down;
    const abi::PlanarAxis& across = plan.across;
    Step* step = static_cast<Step*>(room);
    for (Int channel = 0; channel < plan.channels; ++channel) {
      for (Int y = 0; y < down.taps; ++y) {
        const Int line = (channel * plan.source_stride) + ((down.origin + (y * down.tap_step)) * across.pitch);
        for (Int x = 0; x < across.taps; ++x) {
          *step++ = {line + across.origin + (x * across.tap_step) - plan.lowest,
                     (channel * plan.channel_stride) + (y * down.filter_stride) + (x * across.filter_stride)};
        }
      }
    }
    return static_cast<Step*>(room);
  }

  /// Lists where the pixel at each of `count` places lies, or null for padding, and nulls up to a whole vector.
  [[gnu::noinline]] void list_pixels(R** pixels, const R* data, const abi::PlanarImages& images, Int first,
                                     Int count) const {
    __builtin_memset(static_cast<void*>(pixels), 0, round_up(count, kWidth<R>) * sizeof(R*));
    Int image = max(first, 0);
    Int done = image - first;
    Int x = take_digit(image, plan.across.pitch);
    Int y = take_digit(image, plan.down.pitch);
    for (; done < count && image < plan.images; done += plan.across.pitch - x, x = 0) {
      R* pixel =
          const_cast<R*>(data) + (image * images.image_stride) + (y * images.line_stride) + (x * images.pixel_stride);
      const Int end = y < images.height ? min(done + images.width - x, count) : 0;
      for (Int i = done; i < end; ++i, pixel += images.pixel_stride) pixels[i] = pixel;
      if (++y < plan.down.pitch) continue;
      y = 0;
      ++image;
    }
  }

  JUTE_ROUTINE void copy_to_planes(Matrix<R> planes, R* const* pixels, Int count, Int channels) {
    for (Int place = 0; place < count; place += kWidth<R>) {
      for (Int channel = 0; channel < channels; channel += kWidth<R>) {
        V square[kWidth<R>];
#pragma unroll
        for (int i = 0; i < kWidth<R>; ++i) {
          const R* const pixel = pixels[place + i];
          square[i] = pixel == nullptr ? V{} : load_reals(pixel + channel, channels - channel);
        }
        transpose_vectors<kWidth<R> / 2>(square);
#pragma unroll
        for (int i = 0; i < kWidth<R>; ++i) {
          if (channel + i >= channels) break;
          write(planes.at(channel + i, place), square[i]);
        }
      }
    }
  }

  JUTE_ROUTINE void copy_from_planes(R* const* pixels, Matrix<const R> planes, Int count, Int channels) {
    for (Int place = 0; place < count; place += kWidth<R>) {
      for (Int channel = 0; channel < channels; channel += kWidth<R>) {
        V square[kWidth<R>];
        const R* plane = planes.at(channel, place);
#pragma unroll
        for (int i = 0; i < kWidth<R>; ++i) {
          square[i] = load_reals(plane);
          plane += channel + i + 1 < channels ? planes.row_stride : 0;
        }
        transpose_vectors<kWidth<R> / 2>(square);
#pragma unroll
        for (int i = 0; i < kWidth<R>; ++i) {
          R* const pixel = pixels[place + i];
          if (pixel != nullptr) store_reals(pixel + channel, square[i], channels - channel);
        }
      }
    }
  }

  /// How many pixels of the target come before a place.
  JUTE_INLINE Int pixels_before(Int place) const {
    const Int x = min(take_digit(place, plan.across.pitch), plan.target.width);
    const Int y = take_digit(place, plan.down.pitch);
    const Int image = plan.target.height * plan.target.width;
    return (place * image) + min((y * plan.target.width) + x, image);
  }

  /// One strip of places, for kRows columns from `column` on.
  template <int kRows>
  [[gnu::noinline]] void convolve_tile(Matrix<R> sums, const R* planes, const Step* steps, Int column) const {
    const R* weights[kRows];
    V tile[kRows][kTileVectors];
#pragma unroll
    for (int i = 0; i < kRows; ++i) weights[i] = filter + (min(column + i, plan.columns - 1) * plan.column_stride);
#pragma unroll
    for (int n = 0; n < kRows * kTileVectors; ++n) tile[n / kTileVectors][n % kTileVectors] = V{};
    for (const Step* const end = steps + depth(); steps != end; ++steps) {
      add_step(tile, weights, steps->filter, planes + steps->source);
    }
#pragma unroll
    for (int n = 0; n < kRows * kTileVectors; ++n) {
      write(sums.at(column + (n / kTileVectors), n % kTileVectors * kWidth<R>),
            tile[n / kTileVectors][n % kTileVectors]);
    }
  }

  [[gnu::noinline]] void convolve(Matrix<R> sums, const R* planes, const Step* steps, Range block) const {
    const Int tall = rows_in_tall_tiles(plan.columns);
    for (Int place = 0; place < block.size(); place += kTileColumns<R>) {
      Int column = 0;
      for (; column < tall; column += kTileRows) {
        convolve_tile<kTileRows>(sums.from(0, place), planes + place, steps, column);
      }
      for (; column < plan.columns; column += kLowTileRows) {
        convolve_tile<kLowTileRows>(sums.from(0, place), planes + place, steps, column);
      }
    }
  }

  /// The upstream is 0 at the padding's places, but 0 times an infinity there would still spoil a dot product.
  JUTE_ROUTINE R dot_over_pixels(const R* upstream, R* const* pixels, const R* source, Int places) {
    R sum = 0;
    for (Int place = 0; place < places; ++place) {
      if (pixels[place] != nullptr) sum += upstream[place] * source[place];
    }
    return sum;
  }

  /// Adds to `sums` the dot products of a few planes of the upstream with a few steps of the source.
  JUTE_ROUTINE void correlate_tile(Matrix<R> sums, Matrix<const R> upstream, R* const* pixels, Int columns,
                                   const R* planes, const Step* steps, Int count, Int places) {
    constexpr int kColumns = abi::kPlanarColumns;
    const R* factors[kColumns];
    const R* shifted[kSteps];
    V tile[kColumns * kSteps];
#pragma unroll
    for (int i = 0; i < kColumns; ++i) factors[i] = upstream.at(min(i, columns - 1), 0);
#pragma unroll
    for (int j = 0; j < kSteps; ++j) shifted[j] = planes + steps[min(j, count - 1)].source;
#pragma unroll
    for (V& sum : tile) sum = V{};
    for (Int place = 0; place < places; place += kWidth<R>) {
      V terms[kSteps];
#pragma unroll
      for (int j = 0; j < kSteps; ++j) terms[j] = load_reals(shifted[j] + place);
#pragma unroll
      for (int i = 0; i < kColumns; ++i) {
        const V factor = load_reals(factors[i] + place);
#pragma unroll
        for (int j = 0; j < kSteps; ++j) tile[(i * kSteps) + j] = fma(factor, terms[j], tile[(i * kSteps) + j]);
      }
    }
    V spilled[kColumns * kSteps];
#pragma unroll
    for (int n = 0; n < kColumns * kSteps; ++n) spilled[n] = tile[n];
    for (Int i = 0; i < columns; ++i) {
      for (Int j = 0; j < count; ++j) {
        const R sum = sum_lanes(spilled[(i * kSteps) + j]);
        *sums.at(i, j) +=
            __builtin_isnan(sum) ? dot_over_pixels(upstream.at(i, 0), pixels, planes + steps[j].source, places) : sum;
      }
    }
  }

  [[gnu::noinline]] void correlate(Matrix<R> upstream, R* const* pixels, const R* planes, const Step* steps,
                                   Range block, Range columns) const {
    const Matrix<R> sums = partial(block.part).from(columns.begin, 0);
    for (Int column = 0; column < columns.size(); column += abi::kPlanarColumns) {
      for (Int k = 0; k < depth(); k += kSteps) {
        correlate_tile(sums.from(column, k), upstream.from(column, 0), pixels,
                       min(abi::kPlanarColumns, columns.size() - column), planes, steps + k, min(kSteps, depth() - k),
                       block.size());
      }
    }
  }

  JUTE_INLINE void add_partials(Int column, const Step* steps) const {
    R* const total = partial(0).at(column, 0);
    for (Int part = 1; part < plan.places.parts; ++part) add_row(total, partial(part).at(column, 0), depth());
    for (Int k = 0; k < depth(); ++k) filter[(column * plan.column_stride) + steps[k].filter] = total[k];
  }
};

}  // namespace jute::kernel
