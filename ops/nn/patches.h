/// Operators on sliding windows besides pooling, and reductions by the caller's own function.
#pragma once

#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "ops/nn/pooling.h"

namespace jute {

/// The patches of x [N, C, spatial...] as columns, [N, C * taps, windows]. `fold` adds such columns into an image
/// whose spatial axes have `size`.
Var unfold(const Var& x, const PoolOptions& options);
Var fold(const Var& columns, const Dims& size, const PoolOptions& options);

/// Returns zeros whose last axes have `size`, with each element of x at the flat index that `indices` gives it.
Var max_unpool(const Var& x, const Var& indices, const Dims& size);

/// Divides x [N, C, ...] by (k + alpha * m) ** beta, where m is the mean square of the `size` nearest channels.
Var local_response_norm(const Var& x, std::int64_t size, double alpha = 1e-4, double beta = 0.75, double k = 1);

/// Reduces each window by `op`, one of `reduce`'s. The elements of x are first spread `base_dilation` apart. Gaps and
/// padding hold the identity, and a tie's gradient goes to the first element.
Var reduce_window(const Var& x, std::string_view op, const PoolOptions& options, const Dims& base_dilation = {1});

/// An associative function of two tuples of Vars, which works element by element.
using Combiner = std::function<std::vector<Var>(const std::vector<Var>& earlier, const std::vector<Var>& later)>;

/// Reduces Vars of one shape together over `dims`, in row-major order and as a tree of elementwise steps. `initial` is
/// empty, or holds a one-element Var for each operand, which is combined first.
std::vector<Var> reduce_by(const std::vector<Var>& operands, const Combiner& combine, const Dims& dims = {},
                           KeepDims keep = KeepDims::no, const std::vector<Var>& initial = {});
/// `reduce_window` by such a function, whose identity is `initial`.
Var reduce_window_by(const Var& x, const Combiner& combine, const Var& initial, const PoolOptions& options,
                     const Dims& base_dilation = {1});

}  // namespace jute
