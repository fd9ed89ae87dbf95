/// Vars as `jt.Var` holds them.
///
/// This folder holds what Jittor does otherwise than ops/, and knows nothing of Python. It only casts operands and
/// results and maps arguments: the mathematics stays in ops/.
#pragma once

#include <type_traits>
#include <utility>

#include "ops/base/operand.h"

namespace jute::jittor_rules {

/// A Var that has at least one axis, and Jittor's tag for a "scalar". Any Var converts to one, and records nothing.
struct TaggedVar : Var {
  TaggedVar() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  TaggedVar(Var&& var, bool is_scalar = false) : Var(std::move(var)), is_scalar(is_scalar) { set_has_axes(true); }
  TaggedVar(const Var& var, bool is_scalar = false) : Var(var), is_scalar(is_scalar) { set_has_axes(true); }
  // NOLINTEND(google-explicit-constructor)

  /// Whether it promotes like a number. A scalar is a one-element array or reduction, or a function of one alone.
  bool is_scalar = false;
};

/// An Operand that keeps its Var's tag.
struct TaggedOperand : Operand {
  // NOLINTBEGIN(google-explicit-constructor)
  TaggedOperand(const TaggedVar& var) : Operand(var), is_scalar(var.is_scalar) {}
  TaggedOperand(Scalar number) : Operand(number) {}
  // NOLINTEND(google-explicit-constructor)

  /// False for a number.
  bool is_scalar = false;
};

/// The tagged form of an operator's parameter, or the parameter itself if it takes no tensor.
template <class Parameter>
using Tagged =
    std::conditional_t<std::is_same_v<Parameter, const Var&>, const TaggedVar&,
                       std::conditional_t<std::is_same_v<Parameter, const Operand&>, const TaggedOperand&, Parameter>>;

/// Tags a result that has no axes or the shape [1].
inline TaggedVar scalar_if_single(Var&& result) {
  const bool is_single = result.rank() <= 1 && result.numel() == 1;
  return {std::move(result), is_single};
}

/// Tags a result that has no axes.
inline TaggedVar scalar_if_reduced(Var&& result) {
  const bool is_reduced = !result.has_axes();
  return {std::move(result), is_reduced};
}

/// Jittor reads a shape without axes as [1].
inline Shape with_an_axis(const Shape& shape) { return shape.empty() ? Shape{1} : shape; }

}  // namespace jute::jittor_rules
