/// Where a loop is cut, so that each piece of a concatenation computes only its own part.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/ir/nest.h"

namespace jute::jit {

struct Joints {
  /// Empty if no loop is cut.
  std::optional<int> axis;
  /// They start with 0 and end with the extent.
  std::vector<std::int64_t> cuts;

  /// Whether `along` is cut into tiny pieces, as by a stack. Like a tiny axis, it then makes poor vectors.
  bool are_close_along(int along) const;
};

/// Finds the innermost axis along which parts are joined, unless its pieces would repeat too much code.
[[nodiscard]] Joints find_joints(const Nest& nest);

/// Returns the coordinates along `axis` at which `expr` holds, if it is a condition on nothing else.
[[nodiscard]] std::optional<Range> holds_along(const Expr& expr, int axis);

}  // namespace jute::jit
