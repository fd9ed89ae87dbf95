#pragma once

#include <string_view>

#include "ops/operand.h"

namespace jute {

/// Resamples the last axes of x to `size`, as PyTorch does.
/// `mode` is nearest, linear (also called bilinear and trilinear), bicubic or area.
Var interpolate(const Var& x, const Dims& size, std::string_view mode = "bilinear", bool align_corners = false);

}  // namespace jute
