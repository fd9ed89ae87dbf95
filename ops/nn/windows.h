/// Windows over the last axes of a Var: what pooling and resampling by area fold.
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
  /// The padding at the far end, which only a mean's divisor sees.
  std::int64_t padding_after = 0;
  /// Instead, window w spans from w * size / count, rounded down, to (w + 1) * size / count, rounded up.
  bool proportional = false;
};

/// The windows that `options` ask for, over the last axes of `shape`.
std::vector<Windows> sliding_windows(std::string_view op, const Shape& shape, const PoolOptions& options);
Windows proportional_windows(std::int64_t size, std::int64_t count);

/// x as [leading axes..., windows..., taps...], with `fill` for taps that reach no element.
Var unfolded(const Var& x, std::span<const Windows> windows, const Var& fill);

/// Each window's mean. Its divisor is the number of taps that reach x or, if `count_padding`, its padding.
Var window_means(const Var& x, std::span<const Windows> windows, bool count_padding);

/// Each window's maximum or minimum, and if `with_indices` its flat place among the last axes.
Found window_extremes(const Var& x, std::span<const Windows> windows, Combine combine, bool with_indices);

/// The first of x's last `count` axes, which must exist and have elements.
int checked_first_spatial(std::string_view op, const Var& x, int count);

}  // namespace jute
