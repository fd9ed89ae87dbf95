/// A strided view of a convolution's weights, and copies between their layouts.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"
#include "codegen_templates/cpu/heavy/convolution/convolution_params.h"

namespace jute::kernel {

using abi::FilterStrides;
using abi::kSpatialAxes;

/// One group's weights, in any layout.
template <class T>
struct Filter {
  T* data;
  FilterStrides strides;

  JUTE_INLINE Filter from(Int channel, Int column) const {
    return {data + (channel * strides.channel) + (column * strides.column), strides};
  }
  JUTE_INLINE T* line(Int outer, Int inner) const {
    return data + (outer * strides.taps[0]) + (inner * strides.taps[1]);
  }
};

/// Returns a view of weights that are laid out as [tap, channel, column].
template <class Acc>
JUTE_INLINE Filter<Acc> packed_filter(Acc* data, const Int (&taps)[kSpatialAxes], Int tap_stride, Int channel_stride) {
  return {data, {{taps[1] * taps[2] * tap_stride, taps[2] * tap_stride, tap_stride}, channel_stride, 1, 0}};
}

/// Copies and converts a few columns of weights. It copies matrices whose one axis is the columns, and whose other is
/// the taps or the channels, whichever is dense. Users' weights have their taps innermost.
template <class To, class From>
JUTE_ROUTINE void copy_filter(const Filter<To>& to, const Filter<const From>& from, const Int (&taps)[kSpatialAxes],
                              Int channels, Int columns) {
  constexpr Int kAhead = 4;  // A channel's taps are too short a run for the hardware prefetcher.
  const bool by_taps = taps[2] > 1 && (channels == 1 || from.strides.taps[2] == 1 || to.strides.taps[2] == 1);
  const bool is_one_matrix = by_taps && from.strides.channel == taps[2] * from.strides.taps[2] &&
                             to.strides.channel == taps[2] * to.strides.taps[2];
  const Int rows = by_taps ? taps[2] * (is_one_matrix ? channels : 1) : channels;
  const Int matrices = taps[2] * channels / rows;
  const auto matrix = [&]<class T>(const Filter<T>& filter, T* line, Int index) JUTE_LAMBDA {
    const FilterStrides& s = filter.strides;
    return Matrix<T>{line + (index * (by_taps ? s.channel : s.taps[2])), by_taps ? s.taps[2] : s.channel, s.column};
  };
  for (Int outer = 0; outer < taps[0]; ++outer) {
    for (Int inner = 0; inner < taps[1]; ++inner) {
      for (Int i = 0; i < matrices; ++i) {
        if (by_taps && i + kAhead < matrices) {
          prefetch_matrix(matrix(from, from.line(outer, inner), i + kAhead), rows, columns);
          prefetch_matrix(matrix(to, to.line(outer, inner), i + kAhead), rows, columns);
        }
        copy_matrix(matrix(to, to.line(outer, inner), i), matrix(from, from.line(outer, inner), i), rows, columns);
      }
    }
  }
}

}  // namespace jute::kernel
