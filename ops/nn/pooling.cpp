#include "ops/nn/pooling.h"

#include <vector>

#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/nn/windows.h"

namespace jute {
namespace {

std::vector<Windows> adaptive_windows(const Var& x, const Dims& size, Spacing spacing) {
  constexpr std::string_view kOp = "adaptive_pool";
  int axis = checked_first_spatial(kOp, x, size.size());
  std::vector<Windows> windows;
  for (const std::int64_t count : checked_per_axis(kOp, "output_size", size, size.size(), 1)) {
    const std::int64_t extent = x.shape()[axis++], stride = extent / count;
    windows.push_back(stride == 0 || spacing == Spacing::proportional
                          ? proportional_windows(extent, count)
                          : Windows{count, extent - (count - 1) * stride, stride});
  }
  return windows;
}

Var pooled(std::string_view op, const Var& x, std::string_view how, std::span<const Windows> windows,
           bool count_padding) {
  if (how == "mean") return window_means(x, windows, count_padding);
  return window_extremes(x, windows, checked_extreme(op, how, ", or mean"), false).values;
}

}  // namespace

Var pool(const Var& x, std::string_view op, const PoolOptions& options) {
  return pooled("pool", x, op, sliding_windows("pool", x.shape(), options), options.count_include_pad);
}

Found pool_with_indices(const Var& x, std::string_view op, const PoolOptions& options) {
  return window_extremes(x, sliding_windows("pool", x.shape(), options), checked_extreme("pool", op), true);
}

Var adaptive_pool(const Var& x, std::string_view op, const Dims& size, Spacing spacing) {
  return pooled("adaptive_pool", x, op, adaptive_windows(x, size, spacing), false);
}

Found adaptive_pool_with_indices(const Var& x, std::string_view op, const Dims& size, Spacing spacing) {
  return window_extremes(x, adaptive_windows(x, size, spacing), checked_extreme("adaptive_pool", op), true);
}

}  // namespace jute
