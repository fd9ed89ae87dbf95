/// 3x3 convolutions of stride 1 and their gradients by Winograd's method, in which 36 products of transformed tiles do
/// the work of 144. Results that fail winograd::Check are computed again by direct convolution.
#pragma once

#include "codegen_templates/cpu/heavy/convolution/filter.h"
#include "codegen_templates/cpu/heavy/convolution/winograd_check.h"
#include "codegen_templates/cpu/heavy/convolution/winograd_params.h"
#include "codegen_templates/cpu/heavy/convolution/winograd_transforms.h"
#include "codegen_templates/cpu/heavy/product.h"

namespace jute::kernel {

using abi::kWinogradGrain;
using abi::kWinogradPoints;
using abi::kWinogradTile;
using abi::point_stride;

/// A dense matrix for each of the 36 points.
struct Points {
  f32* data;
  Int row_stride, stride;

  JUTE_INLINE static Points of(f32* data, Int rows, Int columns) {
    return {data, columns, point_stride(rows, columns)};
  }
  JUTE_INLINE Points from(Int row, Int column) const {
    return {data + (row * row_stride) + column, row_stride, stride};
  }
  JUTE_INLINE Matrix<f32> operator[](Int point) const { return {data + (point * stride), row_stride}; }

  /// These two return the `get` and `put` of winograd::transform, for the first vector of each matrix.
  JUTE_INLINE auto getter(winograd::Check& check) const {
    return [*this, &check](Int i, Int j) JUTE_LAMBDA { return check.point(load(data + (((6 * i) + j) * stride))); };
  }
  JUTE_INLINE auto putter() const {
    return [*this](Int i, Int j, F32 v) JUTE_LAMBDA { store(data + (((6 * i) + j) * stride), v); };
  }
};

/// A square of an image's pixels. Those outside the image are 0.
template <class T, int kSide>
class Square {
 public:
  JUTE_INLINE Square(Matrix<const T> image, Int height, Int width, Int top, Int left) {
    static constexpr T kZeros[kWinogradGrain] = {};
#pragma nounroll
    for (Int i = 0; i < kSide; ++i) {
#pragma nounroll
      for (Int j = 0; j < kSide; ++j) {
        const bool inside = static_cast<u64>(top + i) < static_cast<u64>(height) &&
                            static_cast<u64>(left + j) < static_cast<u64>(width);
        pixels_[i][j] = inside ? image.at(top + i, left + j) : kZeros;
        moves_[i][j] = inside ? -1 : 0;
      }
    }
  }

  /// Returns the `get` of winograd::transform, for one vector of channels.
  JUTE_INLINE auto getter(Int channel) const {
    return [this, channel](Int i, Int j) JUTE_LAMBDA { return load(at(i, j, channel)); };
  }

  JUTE_INLINE void copy_grain(f32* to, Int channel) const {
#pragma nounroll
    for (Int i = 0; i < kSide; ++i) {
#pragma unroll
      for (Int j = 0; j < kSide; ++j, to += kWinogradGrain) copy_vectors(to, at(i, j, channel), kWinogradGrain);
    }
  }

 private:
  JUTE_INLINE const T* at(Int i, Int j, Int channel) const { return pixels_[i][j] + (channel & moves_[i][j]); }

  const T* pixels_[kSide][kSide];
  Int moves_[kSide][kSide];
};

template <class T>
struct Winograd {
  using Mode = abi::WinogradMode;

  const T* source;
  T* filter;
  T* target;
  f32* workspace;
  f32* kept_filter;
  abi::WinogradParams params;
  Epilogue epilogue;

  JUTE_INLINE void run(Int task, f32* scratch) const {
    // Each group is a convolution of its own, but the epilogue counts columns through all of them.
    const Int number = take_digit(task, params.groups);
    const Winograd group{source + (number * params.channels.extent),
                         filter + (number * params.filter.group),
                         target + (number * params.columns.extent),
                         workspace + (number * params.group_workspace),
                         kept_filter,
                         params,
                         {}};
    switch (params.mode) {
      case Mode::transform_filter: return group.transform_shared_filter(task);
      case Mode::transform_source: return group.transform_shared_source(task);
      case Mode::convolve: group.convolve(task, scratch); return run_epilogue(task, number * params.columns.extent);
      case Mode::correlate: return group.correlate(task, scratch);
      case Mode::add_partials: return group.add_partials(task);
    }
  }

 private:
  static constexpr Int kTaps = 9;
  static constexpr Int kStrip = kTileColumns<f32>;

  /// A tile's first pixel in the target.
  struct Corner {
    Int image, y, x;
  };

  JUTE_INLINE Int target_stride() const { return params.groups * params.columns.extent; }

  /// The points hold whole grains of columns, and the last grain moves back to end at the last column. So no lane is
  /// ever idle, which winograd::Check relies on. Returns the column that the points have at `position`.
  JUTE_INLINE Int column_at(Int position) const {
    return min(position & -kWinogradGrain, params.columns.extent - kWinogradGrain) + (position & (kWinogradGrain - 1));
  }

  /// Returns the positions that `columns` have in the points.
  JUTE_INLINE static Range in_grains(Range columns) {
    return {columns.part, columns.begin, (columns.end + kWinogradGrain - 1) & -kWinogradGrain};
  }

  JUTE_INLINE Corner corner_of(Int tile) const {
    const Int x = take_digit(tile, params.tiles_across);
    const Int y = take_digit(tile, params.tiles_down);
    return {tile, y * kWinogradTile, x * kWinogradTile};
  }

  JUTE_INLINE Int target_row(Corner corner, Int down) const {
    return (((corner.image * params.target_height) + corner.y + down) * params.target_width) + corner.x;
  }

  /// Returns a view of weights that are laid out as [channel, tap, column].
  template <class Acc>
  JUTE_INLINE Filter<Acc> by_channel(Acc* data, Int columns) const {
    return packed_filter(data, params.filter_taps, columns, kTaps * columns);
  }

  /// These two return the pixels of the source that a tile reads, and its own pixels in the target.
  JUTE_INLINE Square<T, 6> source_of(Corner corner) const {
    return {{source + (corner.image * params.image_stride), params.row_stride, params.pixel_stride},
            params.source_height,
            params.source_width,
            corner.y - params.top_padding,
            corner.x - params.left_padding};
  }
  JUTE_INLINE Square<T, 4> target_of(Corner corner) const {
    const Int stride = target_stride();
    return {{target + (target_row({corner.image, 0, 0}, 0) * stride), params.target_width * stride, stride},
            params.target_height,
            params.target_width,
            corner.y,
            corner.x};
  }

  /// Transforms the source pixels of `tiles`. Each tile fills one row of every matrix of `to`.
  [[gnu::noinline]] void transform_source(Points to, Range tiles, Range channels) const {
    for (Int row = 0; row < tiles.size(); ++row) {
      const Square<T, 6> pixels = source_of(corner_of(tiles.begin + row));
      for (Int next = 0; next < channels.size(); next += kLanes) {
        const Int c = min(next, channels.size() - kLanes);
        winograd::transform<6, 6, winograd::source_to_points>(pixels.getter(channels.begin + c),
                                                              to.from(row, c).putter());
      }
    }
  }

  JUTE_INLINE void transform_upstream(Points to, Range tiles, Range columns) const {
    for (Int row = 0; row < tiles.size(); ++row) {
      const Square<T, 4> pixels = target_of(corner_of(tiles.begin + row));
      for (Int c = 0; c < columns.size(); c += kLanes) {
        winograd::transform<4, 6, winograd::target_to_points>(pixels.getter(column_at(columns.begin + c)),
                                                              to.from(row, c).putter());
      }
    }
  }

  /// Transforms weights into their place in a block. Each matrix of `to` gets the columns as strips, one below the
  /// other.
  [[gnu::noinline]] void transform_filter(Points to, Range channels, Range columns) const {
    alignas(64) f32 taps[kWinogradGrain * kTaps * kWinogradGrain];
    const Int start = columns.begin % params.column_block;
    const Int first_tap = params.reversed != 0 ? (kTaps - 1) * kWinogradGrain : 0;
    const Int tap_step = params.reversed != 0 ? -kWinogradGrain : kWinogradGrain;
    for (Int column = 0; column < columns.size(); column += kWinogradGrain) {
      for (Int channel = 0; channel < channels.size(); channel += kWinogradGrain) {
        const Int count = min(kWinogradGrain, channels.size() - channel);
        copy_filter(
            by_channel(taps, kWinogradGrain),
            Filter<const T>{filter, params.filter}.from(channels.begin + channel, column_at(columns.begin + column)),
            params.filter_taps, count, kWinogradGrain);
        for (Int k = 0; k < count; ++k) {
          for (Int c = 0; c < kWinogradGrain; c += kLanes) {
            const f32* const from = taps + (k * kTaps * kWinogradGrain) + first_tap + c;
            const Int row = ((start + column + c) / kStrip * channels.size()) + channel + k;
            winograd::transform<3, 6, winograd::filter_to_points>(
                [&](Int i, Int j) JUTE_LAMBDA { return load(from + (((3 * i) + j) * tap_step)); },
                to.from(row, (start + column + c) % kStrip).putter());
          }
        }
      }
    }
  }

  /// Computes one vector of columns of one tile by direct convolution. `sums` gets a vector for each pixel.
  [[gnu::noinline]] void convolve_directly(F32* sums, Corner corner, Int column) const {
    constexpr Int kPixels = 2 * kWinogradTile;  // As many sums as fit in the registers of every target.
    alignas(64) f32 taps[kWinogradGrain * kTaps * kLanes];
    alignas(64) f32 patch[36 * kWinogradGrain];
    const Square<T, 6> square = source_of(corner);
    __builtin_memset(sums, 0, sizeof(F32) * kWinogradTile * kWinogradTile);
    for (Int done = 0; done < params.channels.extent; done += kWinogradGrain) {
      const Int channel = min(done, params.channels.extent - kWinogradGrain);
      copy_filter(by_channel(taps, kLanes), Filter<const T>{filter, params.filter}.from(channel, column),
                  params.filter_taps, kWinogradGrain, kLanes);
      square.copy_grain(patch, channel);
#pragma nounroll
      for (Int top = 0; top < kWinogradTile; top += kPixels / kWinogradTile) {
        F32 parts[kPixels] = {};
#pragma nounroll
        for (Int tap = 0; tap < kTaps; ++tap) {
          const f32* const weights = taps + ((params.reversed != 0 ? kTaps - 1 - tap : tap) * kLanes);
          const f32* const pixels = patch + (((6 * (top + (tap / 3))) + (tap % 3)) * kWinogradGrain);
#pragma nounroll
          for (Int k = done - channel; k < kWinogradGrain; ++k) {
            const F32 weight = load(weights + (k * kTaps * kLanes));
#pragma unroll
            for (Int i = 0; i < kPixels; ++i) {
              const f32 pixel = pixels[(((6 * (i / kWinogradTile)) + (i % kWinogradTile)) * kWinogradGrain) + k];
              parts[i] = fma(F32(pixel), weight, parts[i]);
            }
          }
        }
#pragma unroll
        for (Int i = 0; i < kPixels; ++i) sums[(top * kWinogradTile) + i] += parts[i];
      }
    }
  }

  /// Transforms the sums back into the target, and recomputes those that fail the check.
  JUTE_INLINE void finish_tiles(Points sums, Range tiles, Range columns) const {
    const Int stride = target_stride();
    const Int line = params.target_width * stride;
    for (Int row = 0; row < tiles.size(); ++row) {
      const Corner corner = corner_of(tiles.begin + row);
      const Int height = min(kWinogradTile, params.target_height - corner.y);
      const Int width = min(kWinogradTile, params.target_width - corner.x);
      for (Int c = 0; c < columns.size(); c += kLanes) {
        const Int column = column_at(columns.begin + c);
        T* const first = target + (target_row(corner, 0) * stride) + column;
        const auto put = [&](Int i, Int j, F32 v)
                             JUTE_LAMBDA { write(first + (i * line) + (j * stride), narrowed<T>(v)); };
        winograd::Check check;
        winograd::transform<6, 4, winograd::points_to_target>(sums.from(row, c).getter(check),
                                                              [&](Int i, Int j, F32 v) JUTE_LAMBDA {
                                                                if (i >= height || j >= width) return;
                                                                check.result(v);
                                                                put(i, j, v);
                                                              });
        if (check.failures() == 0) continue;
        F32 direct[kWinogradTile * kWinogradTile];
        convolve_directly(direct, corner, column);
        for (Int i = 0; i < height; ++i) {
          for (Int j = 0; j < width; ++j) put(i, j, direct[(i * kWinogradTile) + j]);
        }
      }
    }
  }

  /// Runs the epilogue on finished tiles. Horizontal neighbours share their calls.
  JUTE_INLINE void run_epilogue(Int task, Int first_column) const {
    const Range tiles = take_part(task, params.tiles);
    const Range columns = take_part(task, params.columns);
    for (Int tile = tiles.begin, count = 0; epilogue.kernel != nullptr && tile < tiles.end; tile += count) {
      const Corner corner = corner_of(tile);
      count = min(tiles.end - tile, params.tiles_across - (corner.x / kWinogradTile));
      const Int height = min(kWinogradTile, params.target_height - corner.y);
      const Int width = min(count * kWinogradTile, params.target_width - corner.x);
      for (Int i = 0; i < height; ++i) {
        epilogue(target_row(corner, i), target_row(corner, i) + width, first_column + columns.begin,
                 first_column + columns.end);
      }
    }
  }

  /// Returns block number `index` of the equal blocks that start at `base`.
  JUTE_INLINE static Points block(f32* base, Int index, Int rows, Int columns) {
    return Points::of(base + (index * kWinogradPoints * point_stride(rows, columns)), rows, columns);
  }
  JUTE_INLINE Points filter_block(f32* base, Int index) const {
    return block(base, index, round_up(params.column_block, kStrip) / kStrip * params.channels.size,
                 min(params.column_block, kStrip));
  }
  JUTE_INLINE Points shared_filter(Int column, Range channels) const {
    return filter_block(kept_filter != nullptr ? kept_filter : workspace,
                        (column / params.column_block * params.channels.parts) + channels.part);
  }
  JUTE_INLINE Points shared_source(Range tiles, Range channels) const {
    return block(workspace, channels.part, params.tiles.extent, params.channels.size).from(tiles.begin, 0);
  }

  JUTE_INLINE void transform_shared_filter(Int task) const {
    if (kept_filter != nullptr) return;
    const Range channels = take_part(task, params.channels);
    const Int column = task * kWinogradGrain;
    transform_filter(shared_filter(column, channels), channels, {0, column, column + kWinogradGrain});
  }

  JUTE_INLINE void transform_shared_source(Int task) const {
    const Range channels = take_part(task, params.channels);
    const Range tiles = take_part(task, params.tiles);
    transform_source(shared_source(tiles, channels), tiles, channels);
  }

  /// Prefetches the `point`-th of 36 parts of a block of weights, so that memory is busy while the products are
  /// computed.
  [[gnu::noinline]] void prefetch_filter(Int point, Int channel, Int channels, Int column, Int columns) const {
    const Filter<const T> weights = Filter<const T>{filter, params.filter}.from(channel, column);
    for (Int k = point * channels / kWinogradPoints; k < (point + 1) * channels / kWinogradPoints; ++k) {
      for (Int i = 0; i < columns; ++i) prefetch_to_l2(weights.from(k, i).data);
    }
  }

  [[gnu::noinline]] void convolve(Int task, f32* scratch) const {
    const Range tiles = take_part(task, params.tiles);
    const Range all_columns = in_grains(take_part(task, params.columns));
    const bool owns_source = params.shared == Mode::transform_filter;
    const bool owns_filter = !owns_source && kept_filter == nullptr;
    const Points sums = Points::of(scratch + params.sums_offset, tiles.size(), params.column_block);
    Lookahead lookahead(tiles.size());
    for (Int column = all_columns.begin; column < all_columns.end; column += params.column_block) {
      const Range columns{0, column, min(column + params.column_block, all_columns.end)};
      for (Int part = 0; part < params.channels.parts; ++part) {
        const Range channels = part_of(params.channels, part);
        const Points left =
            owns_source ? block(scratch, part, tiles.size(), params.channels.size) : shared_source(tiles, channels);
        const Points right =
            owns_filter ? filter_block(scratch + params.right_offset, 0) : shared_filter(column, channels);
        if (owns_filter) transform_filter(right, channels, columns);
        if (owns_source && column == all_columns.begin) transform_source(left, tiles, channels);
        const bool is_last = part + 1 == params.channels.parts;
        // A filter that comes from memory is prefetched between the points.
        const Int together = owns_filter || kept_filter != nullptr ? 1 : kWinogradPoints;
        for (Int point = 0; point < kWinogradPoints; point += together) {
          if (owns_filter) {
            prefetch_filter(point, is_last ? 0 : channels.end, channels.size(), is_last ? columns.end : column,
                            columns.size());
          } else if (kept_filter != nullptr) {
            // The kept matrices lie in the order of their use.
            lookahead.clear();
            lookahead.push(right[point + 1], 1, right.stride);
          }
          multiply<f32>({sums[point],
                         left[point],
                         {right[point].data, right.row_stride, channels.size() * kStrip},
                         tiles.size(),
                         columns.size(),
                         channels.size(),
                         part > 0,
                         &lookahead,
                         {together, sums.stride, left.stride, right.stride}});
        }
      }
      finish_tiles(sums, tiles, columns);
    }
  }

  JUTE_INLINE Filter<f32> partial(Int part) const {
    return by_channel(workspace + (part * params.channels.extent * kTaps * params.columns.extent),
                      params.columns.extent);
  }

  /// The gradient of the taps for one column and a grain of channels, or for one channel and a grain of columns.
  struct Line {
    bool is_column;
    Int index;
    f32 sums[kTaps][kWinogradGrain];
  };

  /// Adds one tile's terms to a line. The two squares hold a grain for each pixel.
  template <bool kIsColumn>
  JUTE_INLINE static void add_tile(Line& line, const f32* patch, const f32* upstream, Int height, Int width) {
    for (Int c = 0; c < kWinogradGrain; c += kLanes) {
      F32 parts[kTaps] = {};
      for (Int i = 0; i < height; ++i) {
        for (Int j = 0; j < width; ++j) {
          const f32* const own = upstream + (((4 * i) + j) * kWinogradGrain);
          const F32 factor = kIsColumn ? F32(own[line.index]) : load(own + c);
#pragma unroll
          for (Int tap = 0; tap < kTaps; ++tap) {
            const f32* const pixel = patch + (((6 * (i + (tap / 3))) + j + (tap % 3)) * kWinogradGrain);
            parts[tap] = fma(kIsColumn ? load(pixel + c) : F32(pixel[line.index]), factor, parts[tap]);
          }
        }
      }
#pragma unroll
      for (Int tap = 0; tap < kTaps; ++tap) store(line.sums[tap] + c, load(line.sums[tap] + c) + parts[tap]);
    }
  }

  /// Computes directly those results of a grain of channels and columns that have `failed`: a word for each channel,
  /// with a bit for each column. A channel or a column that a ReLU has all but silenced fails along its whole line.
  [[gnu::noinline]] void correlate_directly(const Filter<f32>& to, const u32* failed, Range tiles, Range channels,
                                            Int column) const {
    const Int moved = kWinogradGrain - channels.size();
    Line lines[2 * kWinogradGrain];
    Line* end = lines;
    u32 covered = 0;
    for (Int j = 0; j < kWinogradGrain; ++j) {
      Int count = 0;
      for (Int k = 0; k < channels.size(); ++k) count += (failed[k] >> j) & 1;
      if (2 * count <= channels.size()) continue;
      covered |= 1U << j;
      *end++ = {true, j, {}};
    }
    for (Int k = 0; k < channels.size(); ++k) {
      if ((failed[k] & ~covered) != 0) *end++ = {false, moved + k, {}};
    }
    alignas(64) f32 patch[36 * kWinogradGrain];
    alignas(64) f32 upstream[16 * kWinogradGrain];
    for (Int tile = tiles.begin; tile < tiles.end; ++tile) {
      const Corner corner = corner_of(tile);
      source_of(corner).copy_grain(patch, channels.begin - moved);
      target_of(corner).copy_grain(upstream, column);
      const Int height = min(kWinogradTile, params.target_height - corner.y);
      const Int width = min(kWinogradTile, params.target_width - corner.x);
      for (Line* line = lines; line != end; ++line) {
        line->is_column ? add_tile<true>(*line, patch, upstream, height, width)
                        : add_tile<false>(*line, patch, upstream, height, width);
      }
    }
    for (const Line* line = lines; line != end; ++line) {
      for (Int i = line->is_column ? moved : 0; i < kWinogradGrain; ++i) {
        f32* const taps = (line->is_column ? to.from(i - moved, line->index) : to.from(line->index - moved, i)).data;
#pragma nounroll
        for (Int tap = 0; tap < kTaps; ++tap) taps[tap * to.strides.taps[2]] = line->sums[tap][i];
      }
    }
  }

  /// Transforms the sums of at most a grain of channels over `tiles` back, into the result or into a partial result.
  JUTE_INLINE void finish_filter(Points sums, Range tiles, Range channels, Range columns) const {
    alignas(64) f32 taps[kWinogradGrain * kTaps * kWinogradGrain];
    const bool is_partial = params.tiles.parts > 1;
    for (Int position = columns.begin; position < columns.end; position += kWinogradGrain) {
      const Int column = column_at(position);
      const Filter<f32> to =
          is_partial ? partial(tiles.part).from(channels.begin, column) : by_channel(taps, kWinogradGrain);
      const Int tap_stride = to.strides.taps[2];
      u32 failed[kWinogradGrain] = {};
      u32 any_failed = 0;
      for (Int k = 0; k < channels.size(); ++k) {
        for (Int c = 0; c < kWinogradGrain; c += kLanes) {
          f32* const first = to.from(k, c).data;
          winograd::Check check;
          winograd::transform<6, 3, winograd::points_to_filter>(
              sums.from(k, position - columns.begin + c).getter(check), [&](Int i, Int j, F32 v) JUTE_LAMBDA {
                check.result(v);
                store(first + (((3 * i) + j) * tap_stride), v);
              });
          failed[k] |= check.failures() << c;
        }
        any_failed |= failed[k];
      }
      if (any_failed != 0) correlate_directly(to, failed, tiles, channels, column);
      if (!is_partial) store_filter({to.data, to.strides}, channels, {0, column, column + kWinogradGrain});
    }
  }

  JUTE_INLINE void store_filter(const Filter<const f32>& from, Range channels, Range columns) const {
    copy_filter(Filter<T>{filter, params.filter}.from(channels.begin, columns.begin), from, params.filter_taps,
                channels.size(), columns.size());
  }

  [[gnu::noinline]] void correlate(Int task, f32* scratch) const {
    const Range channels = take_part(task, params.channels);
    const Range columns = in_grains(take_part(task, params.columns));
    const Range all_tiles = take_part(task, params.tiles);
    const Points left = Points::of(scratch, params.tile_block, padded_stride(channels.size()));
    const Points right = Points::of(scratch + params.right_offset, params.tile_block, columns.size());
    const bool keeps_sums = params.tiles.size > params.tile_block;
    for (Int tile = all_tiles.begin; tile < all_tiles.end; tile += params.tile_block) {
      const Range tiles{0, tile, min(tile + params.tile_block, all_tiles.end)};
      transform_source(left, tiles, channels);
      transform_upstream(right, tiles, columns);
      for (Int channel = 0; channel < channels.size(); channel += kWinogradGrain) {
        const Points sums = block(scratch + params.sums_offset, keeps_sums ? channel / kWinogradGrain : 0,
                                  kWinogradGrain, columns.size());
        const Range grain{0, channels.begin + channel, min(channels.begin + channel + kWinogradGrain, channels.end)};
        for (Int point = 0; point < kWinogradPoints; ++point) {
          if (params.tiles.parts == 1 && tiles.end == all_tiles.end) {
            prefetch_filter(point, grain.begin, grain.size(), columns.begin, columns.size());
          }
          multiply<f32>({sums[point],
                         left[point].from(0, channel).transposed(),
                         {right[point].data, right.row_stride},
                         grain.size(),
                         columns.size(),
                         tiles.size(),
                         tile > all_tiles.begin});
        }
        if (tiles.end == all_tiles.end) finish_filter(sums, all_tiles, grain, columns);
      }
    }
  }

  /// Adds up the partial results of the weights' gradient.
  JUTE_INLINE void add_partials(Int task) const {
    const Range channels = take_part(task, params.channels);
    const Range columns = take_part(task, params.columns);
    const Filter<f32> total = partial(0).from(channels.begin, columns.begin);
    for (Int part = 1; part < params.tiles.parts; ++part) {
      const f32* const more = partial(part).from(channels.begin, columns.begin).data;
      for (Int i = 0; i < channels.size() * total.strides.channel; i += params.columns.extent) {
        add_row(total.data + i, more + i, columns.size());
      }
    }
    store_filter({total.data, total.strides}, channels, columns);
  }
};

}  // namespace jute::kernel
