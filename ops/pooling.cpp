#include "ops/pooling.h"

#include <vector>

#include "ops/checks.h"
#include "ops/combine.h"
#include "ops/windows.h"

namespace jute {
namespace {

std::vector<Windows> sliding_windows(const Var& x, const PoolOptions& options) {
  constexpr std::string_view kOp = "pool";
  const int count = options.kernel.size(), first = checked_first_spatial(kOp, x, count);
  const Dims kernel = checked_per_axis(kOp, "kernel_size", options.kernel, count, 1);
  const Dims stride = options.stride.empty() ? kernel : checked_per_axis(kOp, "stride", options.stride, count, 1);
  const Dims padding = checked_per_axis(kOp, "padding", options.padding, count, 0);
  const Dims dilation = checked_per_axis(kOp, "dilation", options.dilation, count, 1);
  std::vector<Windows> windows;
  for (int axis = 0; axis < count; ++axis) {
    const std::int64_t reach = (kernel[axis] - 1) * dilation[axis] + 1;
    const std::int64_t room =
        x.shape()[first + axis] + 2 * padding[axis] - reach + (options.ceil_mode ? stride[axis] - 1 : 0);
    if (room < 0) {
      refuse(kOp, "kernel_size {} is larger than shape {} with padding {}", to_string(kernel), to_string(x.shape()),
             to_string(padding));
    }
    windows.push_back({room / stride[axis] + 1, kernel[axis], stride[axis], padding[axis], dilation[axis]});
  }
  return windows;
}

std::vector<Windows> adaptive_windows(const Var& x, const Dims& size) {
  constexpr std::string_view kOp = "adaptive_pool";
  int axis = checked_first_spatial(kOp, x, size.size());
  std::vector<Windows> windows;
  for (const std::int64_t count : checked_per_axis(kOp, "output_size", size, size.size(), 1)) {
    const std::int64_t extent = x.shape()[axis++], stride = extent / count;
    windows.push_back(stride == 0 ? proportional_windows(extent, count)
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
  return pooled("pool", x, op, sliding_windows(x, options), options.count_include_pad);
}

Found pool_with_indices(const Var& x, std::string_view op, const PoolOptions& options) {
  return window_extremes(x, sliding_windows(x, options), checked_extreme("pool", op), true);
}

Var adaptive_pool(const Var& x, std::string_view op, const Dims& size) {
  return pooled("adaptive_pool", x, op, adaptive_windows(x, size), false);
}

Found adaptive_pool_with_indices(const Var& x, std::string_view op, const Dims& size) {
  return window_extremes(x, adaptive_windows(x, size), checked_extreme("adaptive_pool", op), true);
}

}  // namespace jute
