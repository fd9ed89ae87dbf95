/// Which stages share a kernel, and along which rows.
#pragma once

#include <string_view>
#include <vector>

#include "jit/passes/fusion/lower_stages.h"
#include "jit/passes/fusion/policy.h"
#include "jit/passes/fusion/rows.h"

namespace jute::jit {

/// A stage as part of a kernel.
struct Member {
  const Stage* stage;
  RowAxes row_axes = {};
  /// The rows that the stage computes beyond each end of the kernel's block, because later stages read a window of it.
  Range halo = {0, 0};
  /// How many of a block's last rows the next block reads again.
  std::int64_t rows_carried = 0;
  /// Whether the result is read outside the kernel.
  bool escapes = true;
  /// Why a reader is in another kernel, if one is.
  std::string_view boundary = {};
};

/// The stages of one kernel, in order. If the first is heavy, the rest are its epilogue.
using Group = std::vector<Member>;

/// Groups stages into kernels, and returns the groups in an order in which they can run.
///
/// A stage joins the stages that it reads wherever their rows can be lined up. Stages that read the same memory in the
/// same way join each other. Last, elementwise work joins the matmul or convolution before it. Each group remembers
/// every choice of rows that still suits all its stages, so that an early merge does not rule out a later one. With
/// Policy::has_planes, a row that is a whole image may then become a plane, and be cut into rows again.
///
/// With Policy::teams, the stages of a group either share one nest, or have rows that a team can take (fits_a_team).
[[nodiscard]] std::vector<Group> group_stages(const Context& context, const std::vector<Stage>& stages,
                                              const Policy& policy);

}  // namespace jute::jit
