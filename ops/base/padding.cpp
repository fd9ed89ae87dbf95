#include "ops/base/padding.h"

#include <algorithm>

#include "ops/base/checks.h"

namespace jute {

Margins Padding::margins(std::string_view op, const Dims& sizes, const Dims& reach, const Dims& stride) const {
  if (!is_named()) {
    return {checked_per_axis(op, "padding", given_.before, sizes.size(), 0),
            checked_per_axis(op, "padding", given_.after, sizes.size(), 0)};
  }
  if (name_ != "valid" && name_ != "same" && name_ != "same_lower") {
    refuse(op, "padding is '{}'; expected valid, same, same_lower or widths", name_);
  }
  Margins margins;
  for (int axis = 0; axis < sizes.size(); ++axis) {
    const std::int64_t last_start = (sizes[axis] - 1) / stride[axis] * stride[axis];
    const std::int64_t total = name_ == "valid" ? 0 : std::max<std::int64_t>(last_start + reach[axis] - sizes[axis], 0);
    margins.before.push_back(name_ == "same" ? total / 2 : total - total / 2);
    margins.after.push_back(total - margins.before.back());
  }
  return margins;
}

}  // namespace jute
