/// Pooling over the last axes of a Var: as many as `kernel` or `size` has entries.
#pragma once

#include <string_view>

#include "ops/base/padding.h"

namespace jute {

/// The other lists have one number for every pooled axis, or one for all. No `stride` means the kernel's size.
struct PoolOptions {
  Dims kernel, stride = {};
  Padding padding = {};
  Dims dilation = {1};
  /// Keeps a last, partial window, even one that starts in the padding.
  bool ceil_mode = false;
  /// Whether a mean's divisor counts the padding.
  bool count_include_pad = true;
};

/// `op` is maximum (max), minimum (min) or mean. A tie's gradient goes to the first element.
Var pool(const Var& x, std::string_view op, const PoolOptions& options);
/// For maximum and minimum only. Each index is the value's row-major position within the pooled axes.
Found pool_with_indices(const Var& x, std::string_view op, const PoolOptions& options);

/// How adaptive pooling lays its windows along an axis.
enum class Spacing : bool {
  /// The stride is in / out, and the kernel in - (out - 1) * stride. An axis that grows is `proportional`.
  even,
  /// As in PyTorch: window w spans from w * in / out, rounded down, to (w + 1) * in / out, rounded up.
  proportional,
};

/// Pools to `size`.
Var adaptive_pool(const Var& x, std::string_view op, const Dims& size, Spacing spacing = Spacing::even);
Found adaptive_pool_with_indices(const Var& x, std::string_view op, const Dims& size, Spacing spacing = Spacing::even);

}  // namespace jute
