/// `x[...]` and `x[...] = v`.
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

/// A Var is an index array, or if it is bool a mask, which stands for its `where` vectors and makes the call wait.
/// Index arrays broadcast together, and their axes stand where the first one stood.
using Subscript = std::variant<std::int64_t, Slice, NewAxis, Ellipsis, Var>;

/// An integer out of range raises IndexError at the call, and an index array's element at the next wait.
Var getitem(const Var& x, std::span<const Subscript> subscripts);

/// x with the chosen elements replaced by `value`, which is broadcast and cast to x's dtype. Among duplicate indices
/// the last wins. With a binary `op` such as "add" in place of "void", they are combined with it instead.
/// A mask with a single value does not wait.
Var setitem(const Var& x, std::span<const Subscript> subscripts, const Operand& value, std::string_view op = "void");

/// Whether there is no index array or mask among them, so that they pick a view: a box of distinct elements.
bool is_basic(std::span<const Subscript> subscripts);

/// x after `x[view][subscripts] = value`. `view` is basic and picks at least one element. It costs what it writes.
Var setitem_through(const Var& x, std::span<const Subscript> view, std::span<const Subscript> subscripts,
                    const Operand& value);

/// Subscripts that pick `x[outer][inner]` at once, for an x of `shape`. Both are basic, and pick at least one element.
std::vector<Subscript> composed(const Shape& shape, std::span<const Subscript> outer, std::span<const Subscript> inner);

}  // namespace jute
