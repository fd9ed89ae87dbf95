/// Windows over the last axes of a Var, for pooling and for resampling by area. A tap is one element of a window.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ops/core/nodes.h"
#include "ops/nn/pooling.h"

namespace jute {

/// The windows along one axis.
struct Windows {
  std::int64_t count, taps;
  /// Tap t of window w is at w * stride - padding + t * dilation.
  std::int64_t stride = 1, padding = 0, dilation = 1;
  /// The padding at the far end. It affects only a mean's divisor.
  std::int64_t padding_after = 0;
  /// If set, window w spans from w * size / count, rounded down, to (w + 1) * size / count, rounded up.
  bool proportional = false;
};

/// The windows that `options` ask for, over the last axes of `shape`.
std::vector<Windows> sliding_windows(std::string_view op, const Shape& shape, const PoolOptions& options);
/// Returns `count` windows of nearly equal length that cover an axis of `size`.
Windows proportional_windows(std::int64_t size, std::int64_t count);

/// Gathers x as [leading axes..., windows..., taps...], with `fill` for taps that lie outside it.
Var unfolded(const Var& x, std::span<const Windows> windows, const Var& fill);

/// Returns each window's mean. The divisor counts the taps inside x, and if `count_padding` those in its padding too.
Var window_means(const Var& x, std::span<const Windows> windows, bool count_padding);

/// Returns each window's maximum or minimum, and if `with_indices` its row-major position within the last axes.
Found window_extremes(const Var& x, std::span<const Windows> windows, Combine combine, bool with_indices);

/// Returns the first of x's last `count` axes, and throws unless they exist and have elements.
int checked_first_spatial(std::string_view op, const Var& x, int count);

}  // namespace jute
