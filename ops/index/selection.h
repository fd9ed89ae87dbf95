/// A selection of a Var's elements, to read or to write. Subscripts, `gather` and `scatter` are built on it.
#pragma once

#include <string_view>

#include "ops/core/nodes.h"

namespace jute {

struct Selection {
  /// The shape of the selected elements. `access` maps each of them to its coordinates in the Var.
  Shape shape;
  Access access;

  /// Returns an Index that reads an array of indices into an axis of `size`. The array's last axis stands `trailing`
  /// axes before the end of `shape`. The kernel checks each index, and its error names `op`, which must be a literal.
  Index add_indices(std::string_view op, const Var& indices, std::int64_t size, int trailing);
};

/// Returns `value` as it is written to selected elements of `shape`: cast to `dtype`, and broadcast.
Var value_for(std::string_view op, const Shape& shape, const Operand& value, Dtype dtype);

/// Returns x with `value` combined into the selected elements, as `combine_name` says. `value` must broadcast to them.
Var write_selection(std::string_view op, const Var& x, Selection selection, const Operand& value,
                    std::string_view combine_name);

}  // namespace jute
