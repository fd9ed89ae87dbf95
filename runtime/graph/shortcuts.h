/// Looking back at how a pending Var was made, so that an operator can recognise a pattern that a user spelled out.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/graph/gradient.h"
#include "runtime/graph/var.h"

namespace jute {

struct Definition {
  Operation operation;
  Arguments arguments;
  /// Each carries the history that the Var's own gradient would reach it by, and is stopped if there is none.
  std::vector<Var> operands;
};

/// Nothing for a Var that is computed, or whose gradient does not simply follow its operation, as a custom one does
/// not.
std::optional<Definition> definition_of(const Var& var);

/// The value of `fast`, which equals `spelled` but goes round the `skipped` Vars that lead up to it. Both are new, and
/// `spelled` is never computed. Gradients go through `fast`, unless a skipped Var is a target or has been stopped
/// since.
Var with_shortcut(const Var& spelled, const Var& fast, std::span<const Var> skipped);

/// A new handle on `value`, whose gradients reach `operands` by `rule`, however it was computed.
Var with_gradient_rule(const Var& value, const Operands& operands, GradientRule rule);

}  // namespace jute
