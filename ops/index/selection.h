/// What subscripts, `gather` and `scatter` share: a choice of a Var's elements, to read or to write.
#pragma once

#include <string_view>

#include "ops/core/nodes.h"

namespace jute {

struct Selection {
  /// Of the chosen elements. `access` runs over it.
  Shape shape;
  Access access;

  /// The atom for an array of indices into an axis of `size`. The array's last axis stands `trailing` axes before the
  /// end of `shape`. Its elements are checked when they are read, and the error names `op`, which must be a literal.
  Index add_indices(std::string_view op, const Var& indices, std::int64_t size, int trailing);
};

/// x with `value`, which must broadcast to the selection, combined into the chosen elements by `combine_name`.
Var written(std::string_view op, const Var& x, Selection selection, const Operand& value,
            std::string_view combine_name);

}  // namespace jute
