/// Operators that reshape, reorder, repeat or pad one Var. They copy nothing by themselves: the kernel that reads the
/// result does the indexing. With nothing to move they may return x itself; call `alias` for a separate handle.
#pragma once

#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// Broadcasts both ways: [2, 1] to [1, 3] gives [2, 3], and a size of -1 keeps x's size. `dims`, if given, lists the
/// axes of the result that are new; x's axes become the others.
Var broadcast(const Var& x, const Shape& shape, const Dims& dims = {});

/// One size may be -1.
Var reshape(const Var& x, const Shape& shape);
Var flatten(const Var& x, int start_dim = 0, int end_dim = -1);
/// Drops the listed axes, which must have size 1. With no list it drops every axis of size 1.
Var squeeze(const Var& x, const Dims& dims = {});
Var unsqueeze(const Var& x, int dim);
/// Adds several axes of size 1. `dims` are their positions in the result.
Var unsqueeze_all(const Var& x, const Dims& dims);
/// Add axes of size 1 if x has too few, as in NumPy: [N] becomes [1, N] or [1, N, 1], and [M, N] becomes [M, N, 1].
Var atleast_1d(const Var& x);
Var atleast_2d(const Var& x);
Var atleast_3d(const Var& x);

/// Axis k of the result is axis order[k] of x. An empty `order` reverses the axes.
Var permute(const Var& x, const Dims& order = {});
/// Swaps two axes.
Var transpose(const Var& x, int first, int second);

/// Reverses the order along `dims`, or along every axis.
Var flip(const Var& x, const Dims& dims);
Var flip(const Var& x);
/// With no `dims`, there is one shift, and the elements roll in row-major order.
Var roll(const Var& x, const Dims& shifts, const Dims& dims = {});
/// Tiles x. Counts and axes are aligned at the right.
Var repeat(const Var& x, const Dims& counts);
/// Repeats each element along `dim`.
Var repeat_interleave(const Var& x, std::int64_t count, int dim);

/// `tril` zeroes the elements above a diagonal of the last two axes, and `triu` those below it.
Var tril(const Var& x, std::int64_t diagonal = 0);
Var triu(const Var& x, std::int64_t diagonal = 0);

/// `widths` holds a pair (before, after) for the last axis, then for the one before it, and so on. A negative width
/// crops. `mode` is constant, reflect, symmetric (which repeats the edge), replicate or circular.
Var pad(const Var& x, const Dims& widths, std::string_view mode = "constant", Scalar value = 0);

}  // namespace jute
