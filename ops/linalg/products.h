/// Products that are composed of `matmul`, or of broadcasting.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Each element of a times each of b. The result has a's axes, and then b's.
Var outer(const Var& a, const Var& b);
/// The cross product of the vectors of size 3 along `dim`. The other axes broadcast.
Var cross(const Var& a, const Var& b, int dim = -1);
/// The Kronecker product, of any rank.
Var kron(const Var& a, const Var& b);
/// beta * c + alpha * matmul(a, b), where c broadcasts to the product. With a beta of 0, c is not read.
Var addmm(const Var& c, const Var& a, const Var& b, Scalar beta = 1, Scalar alpha = 1);
/// aᵀ weight[k] b + bias[k] for each k, with a [..., A], b [..., B] and `weight` [K, A, B]. `bias` may be absent.
Var bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias = {});
/// Sums the products over the pairs of axes (a_dims[k], b_dims[k]). The result has a's other axes, and then b's.
Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims);

}  // namespace jute
