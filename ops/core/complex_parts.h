/// How the node functions of nodes.h rewrite complex work into real work.
///
/// The only complex nodes are buffers, opaque results and reshapes. A computed complex value is a reshape of its two
/// parts, stacked. An operator that reads a pending one takes those parts directly, so a chain of complex operators
/// stacks only its last result.
#pragma once

#include <string_view>

#include "jit/ir/primitives.h"
#include "ops/core/complex.h"

namespace jute {

/// A complex tensor as two real ones, which broadcast. An undefined `imag` is 0, and costs no arithmetic.
struct Parts {
  Var real;
  Var imag = {};
};

/// Returns the complex Var of these parts, which are both float32 or both float64.
Var joined(const Parts& z);

/// Applies a linear function of real tensors to a complex one.
Var of_each_part(const Var& z, const auto& linear) { return joined({linear(real(z)), linear(imag(z))}); }

/// Extends `times`, a bilinear function of real tensors, to complex ones. One operand may be real.
Var complex_product(const Var& a, const Var& b, Var (*times)(const Var&, const Var&));

/// `elementwise`, where an operand or `dtype` is complex. Throws TypeError if `prim` has no complex form.
Var complex_elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands);
/// The same for two operands of any dtypes, which promote to the complex `dtype`.
Var complex_binary(std::string_view op, Prim prim, const Operand& a, const Operand& b, Dtype dtype);

/// Appends an axis of size 1, along which x broadcasts to both parts.
Var with_last_axis(const Var& x);

}  // namespace jute
