/// The matmul and convolution nodes, with their gradient rules. Operands are floats of one dtype, in the layouts that
/// jit/ir/operation.h gives.
#pragma once

#include <cstdint>

#include "jit/ir/operation.h"
#include "runtime/graph/var.h"

namespace jute {

namespace node {

/// a [batch..., M, K] times b [batch..., K, N].
Var matmul(const Var& a, const Var& b);
/// a [batch..., M, K] times the transpose of b [batch..., N, K]. The gradient of b is computed in b's own layout.
Var matmul_transpose(const Var& a, const Var& b);
/// The same for a `b` from dequantize_groups. A target may round `a` to 8 bits.
Var matmul_quantized(const Var& a, const Var& b);

/// Records a convolution or one of its two gradients, as `kind` says, with a result of `shape`.
Var convolution(Kind kind, const Var& first, const Var& second, const Shape& shape, const Convolution& geometry);

}  // namespace node

// Helpers for batches of matrices, [batch..., rows, columns]. A batch may have no axes.

Shape batch_of(const Var& x);
inline std::int64_t rows_of(const Var& x) { return x.shape()[x.rank() - 2]; }
/// Returns the shape [batch..., rows, columns].
Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns);
/// Broadcasts the batch axes of x to `batch`.
Var in_batch(const Var& x, const Shape& batch);
/// Swaps the last two axes of x.
Var swapped(const Var& x);

}  // namespace jute
