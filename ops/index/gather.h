/// Gathers and scatters by a Var of indices, with PyTorch's meanings. Negative indices count from the end. An index out
/// of range raises IndexError when the host next waits for a result.
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// `dim` is an axis of `index`. An index of fewer axes than x stands for its leading axes, and picks whole blocks.
Var gather(const Var& x, int dim, const Var& index);
/// `op` is "void", which assigns, or add, multiply, maximum, minimum or a bitwise operator.
Var scatter(const Var& x, int dim, const Var& index, const Operand& source, std::string_view op = "void");
/// `scatter` by "sum", "prod", "mean", "amax" or "amin". Without `include_self`, an element of x that is written to
/// takes no part. A mean of integers is rounded down.
Var scatter_reduce(const Var& x, int dim, const Var& index, const Var& source, std::string_view reduce,
                   bool include_self = true);
/// The axes of `index` replace the axis `dim`.
Var index_select(const Var& x, int dim, const Var& index);
Var index_add(const Var& x, int dim, const Var& index, const Var& source);
/// The rows of `weight` that `index` names.
Var embedding(const Var& index, const Var& weight);

Var index_fill(const Var& x, int dim, const Var& index, const Operand& value);
/// `index_select`, on the flattened x if there is no `dim`. With a `fill`, every index outside the axis, negative ones
/// too, gives that value and no error.
Var take(const Var& x, const Var& index, std::optional<int> dim = {}, const std::optional<Scalar>& fill = {});
/// The elements where `mask` is true, as a vector. The two broadcast. It syncs.
Var masked_select(const Var& x, const Var& mask);

/// The last axis of `indices` holds coordinates into the leading axes of x. The result has the other axes of `indices`,
/// and then the remaining axes of x.
Var gather_nd(const Var& x, const Var& indices);
/// Writes where `gather_nd` would read. `op` is one of `scatter`'s, or subtract.
Var scatter_nd(const Var& x, const Var& indices, const Operand& updates, std::string_view op = "void");

/// Combines the slices of x into `count` segments. `ids` has x's leading axes, and gives each slice's segment; an id
/// out of range drops its slice. An empty segment holds the identity, which for a float maximum is minus infinity.
Var segment_sum(const Var& x, const Var& ids, std::int64_t count);
Var segment_max(const Var& x, const Var& ids, std::int64_t count);
Var segment_min(const Var& x, const Var& ids, std::int64_t count);

/// Read and write the block of x at `starts`, a vector that is clamped so that the block fits. Neither syncs.
Var dynamic_slice(const Var& x, const Var& starts, const Shape& sizes);
Var dynamic_update_slice(const Var& x, const Var& update, const Var& starts);

}  // namespace jute
