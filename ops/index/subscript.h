/// Python's subscripts: `x[...]` and `x[...] = v`.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/base/operand.h"

namespace jute {

/// As in Python.
struct Slice {
  std::optional<std::int64_t> start = {}, stop = {};
  std::int64_t step = 1;
};
struct NewAxis {};
struct Ellipsis {};

/// An integer Var is an index array. A bool Var is a mask, which stands for its `where` vectors and makes the call
/// sync. Index arrays broadcast together, and in the result their axes stand where the first array stood.
/// A mask without axes adds an axis, of size 1 if it is true and 0 if not.
using Subscript = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Var>;

/// An integer out of range raises IndexError at the call. An index array's element does so when the host next waits.
Var getitem(const Var& x, std::span<const Subscript> subscripts);

/// Returns x with the selected elements replaced by `value`, which is broadcast and cast to x's dtype. Among duplicate
/// indices the last wins. A binary `op` such as "add", instead of "void", combines the elements with `value`. Assigning
/// one value under one mask does not sync.
Var setitem(const Var& x, std::span<const Subscript> subscripts, const Operand& value, std::string_view op = "void");

/// Whether the subscripts hold no index array or mask. Basic subscripts select a view, whose elements are distinct.
bool is_basic(std::span<const Subscript> subscripts);

/// Returns x after `x[view][subscripts] = value`, at a cost in proportion to the elements written. `view` must be basic
/// and select at least one element.
Var setitem_through(const Var& x, std::span<const Subscript> view, std::span<const Subscript> subscripts,
                    const Operand& value);

/// Returns subscripts that select `x[outer][inner]` in one step, for an x of `shape`. Both lists must be basic and
/// select at least one element.
std::vector<Subscript> composed(const Shape& shape, std::span<const Subscript> outer, std::span<const Subscript> inner);

}  // namespace jute
