/// Lets an operator look back at how a pending Var was made, and replace a pattern that the user wrote with plain
/// operators, such as a broadcast product and a sum, by one fast node.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/graph/gradient.h"
#include "runtime/graph/var.h"

namespace jute {

/// The operator that made a pending Var.
struct Definition {
  Operation operation;
  Arguments arguments;
  /// Each has the history by which the Var's own gradient would reach it, or is stopped if there is none.
  std::vector<Var> operands;
};

/// Returns nothing if `var` is computed, or if its gradient does not follow from its operation, as with a custom one.
std::optional<Definition> definition_of(const Var& var);

/// Returns the value of `fast`, which equals `written` but bypasses the `skipped` Vars that lead up to `written`. Both
/// are new, and `written` is never computed. Gradients go through `fast`, unless a skipped Var is a target of the
/// gradient or has been stopped since.
Var with_shortcut(const Var& written, const Var& fast, std::span<const Var> skipped);

/// A new handle on `value`, whose gradients reach `operands` by `rule`, however it was computed.
Var with_gradient_rule(const Var& value, const Operands& operands, GradientRule rule);

}  // namespace jute
