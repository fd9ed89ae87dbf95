/// Matrix multiplication.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// As in NumPy: leading axes broadcast, and a vector is a row on the left or a column on the right.
/// The result has the dtype that the operands promote to, so cast narrow integers first if their sums need more bits.
Var matmul(const Var& a, const Var& b);
/// The same, with the last two axes of `b` swapped.
Var matmul_transpose(const Var& a, const Var& b);
/// The same as matmul, for operands of at least three axes.
Var bmm(const Var& a, const Var& b);
/// x [..., in] times `weight` [out, in], plus `bias` if there is one.
Var linear(const Var& x, const Var& weight, const Var& bias = {});

}  // namespace jute
