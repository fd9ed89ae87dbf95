/// Convolutions of stride 1 whose channels do not fill vectors. Vectors run along the pixels instead.
///
/// Each channel is copied to a plane, in which all lines of all images follow each other with their padding. In a plane
/// a tap is the same distance from every pixel, so the convolution is one-dimensional, and no patch is ever copied.
/// Results at the padding's positions are dropped.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/few_channels_params.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

template <class Acc>
struct FewChannels {
  using V = Accumulators<Acc>;
  using Mode = abi::FewChannelsMode;
  using Step = abi::FewChannelsStep;

  const Acc* source;
  Acc* filter;
  Acc* target;
  Acc* workspace;
  abi::FewChannelsParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, Acc* scratch) const {
    const Step* const steps = list_steps(scratch);
    if (params.mode == Mode::add_partials) return add_partials(task, steps);
    const Range columns = take_part(task, params.column_parts);
    const Range positions = part_of(params.positions, task);
    Acc** const pixels = reinterpret_cast<Acc**>(scratch + params.pixels_offset);
    const Matrix<Acc> planes{scratch + params.source_offset, params.source_stride};
    const Matrix<Acc> target_planes{scratch + params.target_offset, params.target_stride};
    if (params.mode == Mode::correlate) clear_matrix(partial(task).from(columns.begin, 0), columns.size(), depth());
    for (Int first = positions.begin; first < positions.end; first += params.block) {
      const Range block{task, first, min(first + params.block, positions.end)};
      const Int span = round_up(block.size(), kTileColumns<Acc>) + params.highest - params.lowest;
      list_pixels(pixels, source, params.source, first + params.lowest, span);
      copy_to_planes(planes, pixels, span, params.channels);
      list_pixels(pixels, target + columns.begin, params.target, first, block.size());
      if (params.mode == Mode::correlate) {
        copy_to_planes(target_planes, pixels, block.size(), columns.size());
        correlate(target_planes, pixels, planes.data, steps, block, columns);
        continue;
      }
      convolve(target_planes, planes.data, steps, block);
      copy_from_planes(pixels, target_planes, block.size(), params.columns);
      const Range rows{0, pixels_before(block.begin), pixels_before(block.end)};
      if (rows.size() > 0) epilogue(rows.begin, rows.end, 0, params.columns);
    }
  }

 private:
  /// How many steps `correlate_tile` takes at once. With kFewChannelsColumns, that makes as many sums as a product's
  /// tile.
  static constexpr int kSteps = kTileRows * kTileVectors / abi::kFewChannelsColumns;

  JUTE_INLINE Int depth() const { return params.channels * params.down.taps * params.across.taps; }
  JUTE_INLINE Matrix<Acc> partial(Int part) const {
    return Matrix<Acc>{workspace, padded_stride(depth())}.from(part * params.columns, 0);
  }

  /// Writes a Step for each channel and tap to `buffer`, and returns the list.
  JUTE_INLINE const Step* list_steps(void* buffer) const {
    const abi::FewChannelsAxis& down = params.down;
    const abi::FewChannelsAxis& across = params.across;
    Step* step = static_cast<Step*>(buffer);
    for (Int channel = 0; channel < params.channels; ++channel) {
      for (Int y = 0; y < down.taps; ++y) {
        const Int line = (channel * params.source_stride) + ((down.origin + (y * down.tap_step)) * across.pitch);
        for (Int x = 0; x < across.taps; ++x) {
          *step++ = {line + across.origin + (x * across.tap_step) - params.lowest,
                     (channel * params.channel_stride) + (y * down.filter_stride) + (x * across.filter_stride)};
        }
      }
    }
    return static_cast<Step*>(buffer);
  }

  /// Lists the address of the pixel at each of `count` positions, or null for padding. Nulls fill the list up to a
  /// whole vector.
  [[gnu::noinline]] void list_pixels(Acc** pixels, const Acc* data, const abi::FewChannelsImages& images, Int first,
                                     Int count) const {
    __builtin_memset(static_cast<void*>(pixels), 0, round_up(count, kWidth<Acc>) * sizeof(Acc*));
    Int image = max(first, 0);
    Int done = image - first;
    Int x = take_digit(image, params.across.pitch);
    Int y = take_digit(image, params.down.pitch);
    for (; done < count && image < params.images; done += params.across.pitch - x, x = 0) {
      Acc* pixel =
          const_cast<Acc*>(data) + (image * images.image_stride) + (y * images.line_stride) + (x * images.pixel_stride);
      const Int end = y < images.height ? min(done + images.width - x, count) : 0;
      for (Int i = done; i < end; ++i, pixel += images.pixel_stride) pixels[i] = pixel;
      if (++y < params.down.pitch) continue;
      y = 0;
      ++image;
    }
  }

  JUTE_ROUTINE void copy_to_planes(Matrix<Acc> planes, Acc* const* pixels, Int count, Int channels) {
    for (Int position = 0; position < count; position += kWidth<Acc>) {
      for (Int channel = 0; channel < channels; channel += kWidth<Acc>) {
        V square[kWidth<Acc>];
#pragma unroll
        for (int i = 0; i < kWidth<Acc>; ++i) {
          const Acc* const pixel = pixels[position + i];
          square[i] = pixel == nullptr ? V{} : load_widened(pixel + channel, channels - channel);
        }
        transpose_vectors<kWidth<Acc> / 2>(square);
#pragma unroll
        for (int i = 0; i < kWidth<Acc>; ++i) {
          if (channel + i >= channels) break;
          write(planes.at(channel + i, position), square[i]);
        }
      }
    }
  }

  JUTE_ROUTINE void copy_from_planes(Acc* const* pixels, Matrix<const Acc> planes, Int count, Int channels) {
    for (Int position = 0; position < count; position += kWidth<Acc>) {
      for (Int channel = 0; channel < channels; channel += kWidth<Acc>) {
        V square[kWidth<Acc>];
        const Acc* plane = planes.at(channel, position);
#pragma unroll
        for (int i = 0; i < kWidth<Acc>; ++i) {
          square[i] = load_widened(plane);
          plane += channel + i + 1 < channels ? planes.row_stride : 0;
        }
        transpose_vectors<kWidth<Acc> / 2>(square);
#pragma unroll
        for (int i = 0; i < kWidth<Acc>; ++i) {
          Acc* const pixel = pixels[position + i];
          if (pixel != nullptr) store_narrowed(pixel + channel, square[i], channels - channel);
        }
      }
    }
  }

  /// Returns how many pixels of the target come before a position of the plane.
  JUTE_INLINE Int pixels_before(Int position) const {
    const Int x = min(take_digit(position, params.across.pitch), params.target.width);
    const Int y = take_digit(position, params.down.pitch);
    const Int image = params.target.height * params.target.width;
    return (position * image) + min((y * params.target.width) + x, image);
  }

  /// Convolves kTileColumns positions, for kRows columns from `column` on.
  template <int kRows>
  [[gnu::noinline]] void convolve_tile(Matrix<Acc> sums, const Acc* planes, const Step* steps, Int column) const {
    const Acc* weights[kRows];
    V tile[kRows][kTileVectors];
#pragma unroll
    for (int i = 0; i < kRows; ++i) weights[i] = filter + (min(column + i, params.columns - 1) * params.column_stride);
#pragma unroll
    for (int n = 0; n < kRows * kTileVectors; ++n) tile[n / kTileVectors][n % kTileVectors] = V{};
    for (const Step* const end = steps + depth(); steps != end; ++steps) {
      add_step(tile, weights, steps->filter, planes + steps->source);
    }
#pragma unroll
    for (int n = 0; n < kRows * kTileVectors; ++n) {
      write(sums.at(column + (n / kTileVectors), n % kTileVectors * kWidth<Acc>),
            tile[n / kTileVectors][n % kTileVectors]);
    }
  }

  [[gnu::noinline]] void convolve(Matrix<Acc> sums, const Acc* planes, const Step* steps, Range block) const {
    const Int tall = rows_in_tall_tiles(params.columns);
    for (Int position = 0; position < block.size(); position += kTileColumns<Acc>) {
      Int column = 0;
      for (; column < tall; column += kTileRows) {
        convolve_tile<kTileRows>(sums.from(0, position), planes + position, steps, column);
      }
      for (; column < params.columns; column += kLowTileRows) {
        convolve_tile<kLowTileRows>(sums.from(0, position), planes + position, steps, column);
      }
    }
  }

  /// Returns a dot product that skips the padding. The upstream is 0 there, but 0 times an infinity in the source would
  /// give NaN.
  JUTE_ROUTINE Acc dot_over_pixels(const Acc* upstream, Acc* const* pixels, const Acc* source, Int positions) {
    Acc sum = 0;
    for (Int position = 0; position < positions; ++position) {
      if (pixels[position] != nullptr) sum += upstream[position] * source[position];
    }
    return sum;
  }

  /// Adds to `sums` the dot products of a few planes of the upstream with a few steps of the source.
  JUTE_ROUTINE void correlate_tile(Matrix<Acc> sums, Matrix<const Acc> upstream, Acc* const* pixels, Int columns,
                                   const Acc* planes, const Step* steps, Int count, Int positions) {
    constexpr int kColumns = abi::kFewChannelsColumns;
    const Acc* factors[kColumns];
    const Acc* shifted[kSteps];
    V tile[kColumns * kSteps];
#pragma unroll
    for (int i = 0; i < kColumns; ++i) factors[i] = upstream.at(min(i, columns - 1), 0);
#pragma unroll
    for (int j = 0; j < kSteps; ++j) shifted[j] = planes + steps[min(j, count - 1)].source;
#pragma unroll
    for (V& sum : tile) sum = V{};
    for (Int position = 0; position < positions; position += kWidth<Acc>) {
      V terms[kSteps];
#pragma unroll
      for (int j = 0; j < kSteps; ++j) terms[j] = load_widened(shifted[j] + position);
#pragma unroll
      for (int i = 0; i < kColumns; ++i) {
        const V factor = load_widened(factors[i] + position);
#pragma unroll
        for (int j = 0; j < kSteps; ++j) tile[(i * kSteps) + j] = fma(factor, terms[j], tile[(i * kSteps) + j]);
      }
    }
    V spilled[kColumns * kSteps];
#pragma unroll
    for (int n = 0; n < kColumns * kSteps; ++n) spilled[n] = tile[n];
    for (Int i = 0; i < columns; ++i) {
      for (Int j = 0; j < count; ++j) {
        const Acc sum = sum_lanes(spilled[(i * kSteps) + j]);
        *sums.at(i, j) += __builtin_isnan(sum)
                              ? dot_over_pixels(upstream.at(i, 0), pixels, planes + steps[j].source, positions)
                              : sum;
      }
    }
  }

  [[gnu::noinline]] void correlate(Matrix<Acc> upstream, Acc* const* pixels, const Acc* planes, const Step* steps,
                                   Range block, Range columns) const {
    const Matrix<Acc> sums = partial(block.part).from(columns.begin, 0);
    for (Int column = 0; column < columns.size(); column += abi::kFewChannelsColumns) {
      for (Int k = 0; k < depth(); k += kSteps) {
        correlate_tile(sums.from(column, k), upstream.from(column, 0), pixels,
                       min(abi::kFewChannelsColumns, columns.size() - column), planes, steps + k,
                       min(kSteps, depth() - k), block.size());
      }
    }
  }

  JUTE_INLINE void add_partials(Int column, const Step* steps) const {
    Acc* const total = partial(0).at(column, 0);
    for (Int part = 1; part < params.positions.parts; ++part) add_row(total, partial(part).at(column, 0), depth());
    for (Int k = 0; k < depth(); ++k) filter[(column * params.column_stride) + steps[k].filter] = total[k];
  }
};

}  // namespace jute::kernel
