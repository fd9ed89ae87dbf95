/// The nodes that have schedules of their own, each with its gradient rule. Operands are floats of one dtype, in the
/// layouts that jit/ir/operation.h gives.
#pragma once

#include "jit/ir/operation.h"
#include "runtime/graph/var.h"

namespace jute {

/// Helpers for matrices [batch..., rows, columns]. A batch may have no axes.
Shape batch_of(const Var& x);
inline std::int64_t rows_of(const Var& x) { return x.shape()[x.rank() - 2]; }
Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns);
/// x, whose batch broadcasts to `batch`, with that one.
Var in_batch(const Var& x, const Shape& batch);
/// x with its last two axes swapped.
Var swapped(const Var& x);

/// a [batch..., M, K] times b [batch..., K, N].
Var matrix_product(const Var& a, const Var& b);
/// The same for b [batch..., N, K], whose gradient is then computed in that layout.
Var matrix_product_swapped(const Var& a, const Var& b);

/// One of the three convolution kinds, with a result of `shape`.
Var convolved(Kind kind, const Var& first, const Var& second, const Shape& shape, const Convolution& geometry);

/// Attention for query [batch..., L, D], key [batch..., S, D], value [batch..., S, E] and a mask, if any,
/// that broadcasts to [batch..., L, S]. None is empty or a 16-bit float.
Var attended(const Var& query, const Var& key, const Var& value, const Var& mask, const Attention& options);

/// The same attention's weights [batch..., L, S], from plain operators.
Var attention_weights(const Var& query, const Var& key, const Var& mask, const Attention& options);

}  // namespace jute
