/// Looking back at how a pending Var was made, so that an operator can recognise a pattern that a user spelled out.
#pragma once

#include <optional>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/var.h"

namespace jute {

struct Recipe {
  Operation operation;
  Arguments arguments;
  /// Each carries the history that the Var's own gradient would reach it by, and is stopped if there is none.
  std::vector<Var> operands;
};

/// Nothing for a Var that is computed, or whose gradient does not simply follow its operation, as a custom one does not.
std::optional<Recipe> recipe_of(const Var& var);

/// Whether somebody other than `expected_handles` of the caller's own Vars could ask for a gradient with respect to `var`.
/// An operator that goes round such a Var must see to it that the gradient still arrives.
bool is_held_elsewhere(const Var& var, int expected_handles = 1);

/// Tells the runtime that an operator has used `var` without recording it as an operand, so that no sync computes it
/// merely for being held.
void mark_consumed(const Var& var);

}  // namespace jute
