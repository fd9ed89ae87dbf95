/// Reverse-mode differentiation.
#pragma once

#include <span>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// Records the gradient of the sum of `loss` for each target. Gradients are ordinary pending Vars, so they fuse and
/// have gradients of their own. A target that is stopped or has no path to the loss gets zeros, and a warning once per
/// calling line. Unless `retain_graph`, the history between loss and targets is freed, and a later gradient that needs
/// it throws GradientError.
///
/// The loss is real. A complex target's gradient has the derivatives by its real and its imaginary part as its parts,
/// as in PyTorch, so a step against it lowers the loss.
std::vector<Var> grad(const Var& loss, std::span<const Var> targets, bool retain_graph = true);
Var grad(const Var& loss, const Var& target, bool retain_graph = true);

}  // namespace jute
