#include "ops/index/selection.h"

#include <algorithm>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"

namespace jute {

Index Selection::add_indices(std::string_view op, const Var& indices, std::int64_t size, int trailing) {
  if (indices.numel() == 0) return 0;
  if (size == 0) {
    refuse<IndexError>(op, "an axis of size 0 has no element for the indices of shape {}", to_string(indices.shape()));
  }
  const bool narrow = promote(indices.dtype(), Dtype::int32) == Dtype::int32 || indices.dtype() == Dtype::float32;
  const Var checked = record_checked_index(op, cast(indices, narrow ? index_type(size) : Dtype::int64), size);
  Shape aligned = indices.shape();
  for (int axis = 0; axis < trailing; ++axis) aligned.push_back(1);
  // With a range of one value the Index would simplify to a constant, and no kernel would read or check the indices.
  return access.add_data(node::reshape(checked, aligned), {0, std::max<std::int64_t>(size - 1, 1)});
}

Var value_for(std::string_view op, const Shape& shape, const Operand& value, Dtype dtype) {
  const Var source = as_var(op, value, dtype);
  Shape given = source.shape();
  while (given.rank() > shape.rank() && given[0] == 1) given.erase(0);
  if (!broadcasts_to(given, shape)) {
    refuse(op, "a value of shape {} does not broadcast to the chosen elements, of shape {}", to_string(source.shape()),
           to_string(shape));
  }
  return node::broadcast(node::reshape(source, given), shape);
}

Var write_selection(std::string_view op, const Var& x, Selection selection, const Operand& value,
                    std::string_view combine_name) {
  const NamedCombine named = checked_combine(op, combine_name, x.dtype());
  const Dtype dtype = named.logical ? Dtype::boolean : x.dtype();
  Var source = value_for(op, selection.shape, value, dtype);
  const Cells cells = selection.access.data.empty() ? Cells::distinct : Cells::shared;
  if (named.logical && x.dtype() != Dtype::boolean) {
    // The other elements keep their values, which a detour through bool would lose.
    const Var truth = node::reindex_reduce(source, cast(x, dtype), x.shape(), selection.access, named.combine);
    source = cast(node::reindex(truth, selection.shape, selection.access), x.dtype());
    return node::reindex_reduce(source, x, x.shape(), std::move(selection.access), Combine::assign, cells);
  }
  return node::reindex_reduce(source, x, x.shape(), std::move(selection.access), named.combine, cells);
}

}  // namespace jute
