/// Operators that move, repeat, join or split elements, from ops/shape/.
#include <algorithm>
#include <climits>

#include "bindings/glue/api.h"
#include "bindings/jittor_rules/operators.h"
#include "ops/base/checks.h"
#include "ops/core/arithmetic.h"
#include "ops/core/creation.h"
#include "ops/index/rearrange.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute::python {
namespace {

/// Two integers swap those axes. A sequence, or any other count, is the new order.
Var transposed(const Var& x, const nb::args& dims) {
  const Dims order = sizes_of("transpose", dims);
  if (dims.size() != 2) return permute(x, order);
  const auto axis = [&](int position) {
    return static_cast<int>(std::clamp<std::int64_t>(order[position], INT_MIN, INT_MAX));
  };
  return transpose(x, axis(0), axis(1));
}

/// As in Jittor, a -1 beside a 0 is 0 too. Any size would fit there.
Var reshaped(const Var& x, Shape shape) {
  if (std::ranges::count(shape, -1) == 1 && std::ranges::count(shape, 0) > 0 && x.numel() == 0) {
    std::ranges::replace(shape, -1, 0);
  }
  return reshape(x, shape);
}

TaggedVar broadcast_to_sizes(const TaggedVar& x, const Shape& shape, const Dims& dims) {
  if (std::ranges::count(shape, -1) > 0) {
    refuse("broadcast", "shape {} has a size of -1; use expand to keep a size", to_string(shape));
  }
  return jittor::broadcast(x, shape, dims);
}

TaggedVar expanded(const TaggedVar& x, const nb::args& sizes) {
  const Shape shape = sizes_of("expand", sizes);
  for (int axis = 0; axis < shape.rank() - x.rank(); ++axis) {
    if (shape[axis] == -1) {
      refuse("expand", "axis {} of shape {} is new to shape {}, so -1 has no size to keep", axis, to_string(shape),
             to_string(x.shape()));
    }
  }
  return jittor::broadcast(x, shape, {});
}

void bind_shapes(Api& api) {
  api.method(
      "reshape", [](const Var& x, const nb::args& shape) { return reshaped(x, sizes_of("reshape", shape)); }, "x",
      "shape"_a, R"(The same elements in the same order. One size may be -1, which beside a size of 0 is 0.

>>> jt.reshape([1, 2, 3, 4], 2, -1)
jt.Var([[1 2]
 [3 4]], dtype=int32))");
  api.method(
      "view",
      [](const Var& x, const nb::args& shape) {
        if (shape.size() == 1 && !is_data(shape[0])) return bitcast(x, checked_dtype("view", shape[0]));
        return reshaped(x, sizes_of("view", shape));
      },
      "x", "shape"_a,
      "`reshape`. Given a dtype, it is the same bytes as that: the last axis grows or shrinks by the ratio of the "
      "sizes."
      R"(

>>> jt.array([1.0]).view("uint8")
jt.Var([  0   0 128  63], dtype=uint8))");
  api.method(
      "view_as", [](const Var& x, const Var& y) { return reshape(x, y.shape()); }, "x", "y"_a, R"(Reshapes x as y is.

>>> jt.view_as([1, 2], jt.zeros(2, 1))
jt.Var([[1]
 [2]], dtype=int32))");
  api.method("flatten", flatten, "input", "start_dim"_a = 0, "end_dim"_a = -1,
             R"(Merges the axes from `start_dim` to `end_dim`.

>>> jt.flatten([[1, 2], [3, 4]])
jt.Var([1 2 3 4], dtype=int32))");
  api.modifier("squeeze", squeeze, "x", "dim"_a = nb::none(), R"(Drops `dim`, whose size must be 1, or every such axis.

>>> jt.squeeze(jt.zeros(1, 2, 1)).shape
[2,])");
  api.modifier("unsqueeze", unsqueeze_all, "x", "dim"_a, R"(Adds axes of size 1, which are counted in the result.

>>> jt.unsqueeze(jt.zeros(2), (0, -1)).shape
[1,2,1,])");

  api.method(
      "broadcast",
      [](const TaggedVar& x, const Handle& y, const Dims& dims) { return jittor::broadcast(x, y.var().shape(), dims); },
      "x", "y"_a, "dims"_a = nb::tuple(), R"(Broadcasts to the shape of y.

>>> jt.broadcast([1, 2], (2, 3), [1])
jt.Var([[1 1 1]
 [2 2 2]], dtype=int32))");
  api.method("broadcast", broadcast_to_sizes, "x", "shape"_a, "dims"_a = nb::tuple(),
             "Broadcasts both ways. `dims` lists the result's axes that are new, and those of x fill the others.");
  api.method("expand", expanded, "x", "shape"_a, R"(Broadcasts both ways. A size of -1 keeps that of x.

>>> jt.expand([1, 2], 2, -1)
jt.Var([[1 2]
 [1 2]], dtype=int32))");

  api.method("transpose", transposed, "x", "dim"_a,
             "Two integers swap those axes. A sequence, or more integers, is the new order. Nothing reverses the axes."
             R"(

>>> jt.transpose([[1, 2], [3, 4]])
jt.Var([[1 3]
 [2 4]], dtype=int32))");
  api.method(
      "t", [](const Var& x) { return x.rank() == 1 ? x : transpose(x, -2, -1); }, "x", R"(Swaps the last two axes.

>>> jt.t([[1, 2], [3, 4]])
jt.Var([[1 3]
 [2 4]], dtype=int32))");
  api.var.def_prop_ro("T", [](const Var& x) { return detail::call(permute, x, Dims{}); }, "The axes reversed.");
}

void bind_reordering(Api& api) {
  api.method("flip", static_cast<Var (*)(const Var&, const Dims&)>(flip), "x", "dim"_a = 0,
             R"(Reverses the order along `dim`.

>>> jt.flip([1, 2, 3])
jt.Var([3 2 1], dtype=int32))");
  api.method("roll", jittor::roll, "x", "shifts"_a, "dims"_a = nb::none(),
             R"(Rotates along `dims`, by default the first axes.

>>> jt.roll([1, 2, 3], 1)
jt.Var([3 1 2], dtype=int32))");
  api.method(
      "repeat", [](const Var& x, const nb::args& counts) { return repeat(x, sizes_of("repeat", counts)); }, "x",
      "shape"_a, R"(Tiles x. Counts and axes are aligned at the right.

>>> jt.repeat([1, 2], 2)
jt.Var([1 2 1 2], dtype=int32))");
  api.method(
      "repeat_interleave",
      [](const Var& x, const Operand& repeats, std::optional<int> dim) {
        const Var source = dim ? x : flatten(x);
        if (!repeats.is_number() && repeats.var().numel() != 1) {
          return repeat_each(source, repeats.var(), dim.value_or(0));
        }
        require_integer("repeat_interleave", repeats.is_number() ? repeats.number().dtype() : repeats.var().dtype());
        const std::int64_t count =
            repeats.is_number() ? repeats.number().bits_as(Dtype::int64) : to_vector<std::int64_t>(repeats.var())[0];
        return repeat_interleave(source, count, dim.value_or(0));
      },
      "x", "repeats"_a, "dim"_a = nb::none(),
      R"(Repeats each element along `dim`. With none, x is flattened. With a count for each, it syncs.

>>> jt.repeat_interleave([1, 2], 2)
jt.Var([1 1 2 2], dtype=int32))");
  api.modifier("tril", tril, "input", "diagonal"_a = 0, R"(Zeroes what is above a diagonal of the last two axes.

>>> jt.tril([[1, 2], [3, 4]])
jt.Var([[1 0]
 [3 4]], dtype=int32))");
  api.modifier("triu", triu, "input", "diagonal"_a = 0, R"(Zeroes what is below a diagonal of the last two axes.

>>> jt.triu([[1, 2], [3, 4]])
jt.Var([[1 2]
 [0 4]], dtype=int32))");
}

void bind_joining(Api& api) {
  api.function(
      "concat", [](const std::vector<Var>& parts, int dim) { return concat(parts, dim); }, "arr"_a, "dim"_a = 0,
      R"(Joins Vars along an axis that they have.

>>> jt.concat([[1, 2], [3, 4]])
jt.Var([1 2 3 4], dtype=int32))");
  api.function(
      "stack", [](const std::vector<Var>& parts, int dim) { return stack(parts, dim); }, "x"_a, "dim"_a = 0,
      R"(Joins Vars along a new axis.

>>> jt.stack([[1, 2], [3, 4]])
jt.Var([[1 2]
 [3 4]], dtype=int32))");
  api.method("narrow", narrow, "x", "dim"_a, "start"_a, "length"_a, R"(`length` elements along `dim`, from `start`.

>>> jt.narrow([1, 2, 3, 4], 0, 1, 2)
jt.Var([2 3], dtype=int32))");
  api.method(
      "split", [](const Var& x, std::int64_t size, int dim) { return tuple_of(split(x, size, dim)); }, "d",
      "split_size"_a, "dim"_a = 0, R"(Parts of one size along `dim`. The last may be shorter.

>>> jt.split([1, 2, 3], 2)
(jt.Var([1 2], dtype=int32), jt.Var([3], dtype=int32)))");
  api.method(
      "split",
      [](const Var& x, const std::vector<std::int64_t>& sizes, int dim) {
        return tuple_of(split_sizes(x, sizes, dim));
      },
      "d", "split_size"_a, "dim"_a = 0, "Parts of the given sizes along `dim`.");
  api.method("chunk", chunk, "x", "chunks"_a, "dim"_a = 0,
             R"(At most `chunks` equal parts along `dim`. The last may be shorter.

>>> jt.chunk([1, 2, 3], 2)
[jt.Var([1 2], dtype=int32), jt.Var([3], dtype=int32)])");
  api.method("unbind", unbind, "x", "dim"_a = 0, R"(The slices along `dim`, without that axis.

>>> jt.unbind([[1, 2], [3, 4]], 1)
[jt.Var([1 3], dtype=int32), jt.Var([2 4], dtype=int32)])");
}

Var padded(const Var& x, const Dims& widths, std::string_view mode, Scalar value, const Dims& interior) {
  if (interior.empty()) return pad(x, widths, mode, value);
  if (interior.size() > x.rank()) {
    refuse("pad", "interior {} has more entries than shape {}", to_string(interior), to_string(x.shape()));
  }
  Dims gaps = checked_per_axis("pad", "interior", interior, interior.size(), 0);
  std::ranges::reverse(gaps);
  return pad(dilated(x, gaps, full({1}, value, x.dtype()).stopped()), widths, mode, value);
}

void bind_padding(Api& api) {
  api.internal("pad", padded, "x"_a, "padding"_a, "mode"_a = "constant", "value"_a = 0, "interior"_a = nb::tuple(),
               "`padding` holds (before, after) for the last axis, then for the one before it, and so on; a negative "
               "width crops. `mode` is constant, reflect, symmetric, replicate or circular. `interior` holds the gap "
               "between neighbours for each axis, from the last."
               R"(

>>> jt.nn.pad([1, 2, 3], (2, 1), "symmetric")
jt.Var([2 1 1 2 3 3], dtype=int32)
>>> jt.nn.pad([1, 2, 3], (-1, 1), interior=[1])
jt.Var([0 2 0 3 0], dtype=int32))");
}

}  // namespace

void bind_shape(Api& api) {
  bind_shapes(api);
  bind_reordering(api);
  bind_padding(api);
  bind_joining(api);
}

}  // namespace jute::python
