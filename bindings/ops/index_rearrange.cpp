/// Operators of ops/index/rearrange.h, which copy elements to computed positions.
#include <nanobind/stl/array.h>

#include <algorithm>
#include <array>

#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/glue/padding.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/index/rearrange.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute::python {
namespace {

using Pair = std::array<double, 2>;

/// Rescales x so that `range`, or else x's own range over `dims`, becomes 0 to 1.
Var in_unit_range(const Var& x, const std::optional<Pair>& range, const Dims& dims) {
  const Var real = cast(x, float_type(x.dtype()));
  if (range) return (real - (*range)[0]) / ((*range)[1] - (*range)[0]);
  const Var wide = cast(real, working_type(real.dtype()));
  const Var low = min(wide, dims, KeepDims::yes), span = max(wide, dims, KeepDims::yes) - low;
  return cast((real - low) / where(span > 0, span, 1), real.dtype());
}

Var grid_of(nb::handle given, std::int64_t per_row, std::int64_t padding, Flag normalize,
            const std::optional<Pair>& range, Flag scale_each, Scalar pad_value) {
  const bool listed = PyList_Check(given.ptr()) || PyTuple_Check(given.ptr());
  Var images = listed ? stack(nb::cast<std::vector<Var>>(given)) : Var(to_var("make_grid", given));
  // As in Jittor, a single image comes back as it is, with its batch axis if it has one.
  const bool several = images.rank() > 4 || (images.rank() == 4 && images.shape()[0] > 1);
  if (normalize) images = in_unit_range(images, range, scale_each && several ? Dims{1, 2, 3} : Dims{});
  return several ? make_grid(images, std::min(per_row, images.shape()[0]), padding, pad_value) : images;
}

std::vector<Var> vars_of(std::string_view op, nb::handle items) {
  const Width width = width_of(items);
  std::vector<Var> vars;
  for (const nb::handle item : items) vars.push_back(operand_var(op, item, width));
  return vars;
}

void bind_several(Api& api) {
  api.function(
      "block_diag", [](const nb::args& blocks) { return block_diag(vars_of("block_diag", blocks)).alias(); },
      "tensors"_a,
      R"(The matrix with these along its diagonal, and zeros elsewhere. A vector counts as a row.

>>> jt.block_diag([1, 2], [[3], [4]]).tolist()
[[1, 2, 0], [0, 0, 3], [0, 0, 4]])");
  api.function(
      "cartesian_prod", [](const nb::args& vectors) { return cartesian_prod(vars_of("cartesian_prod", vectors)); },
      "tensors"_a, R"(Every choice of one element from each vector, as rows. A single vector gives itself.

>>> jt.cartesian_prod([1, 2], [3, 4]).tolist()
[[1, 3], [1, 4], [2, 3], [2, 4]])");
  const FamilyMember<decltype(atleast_1d)> raisers[] = {
      {"atleast_1d", atleast_1d, ">>> jt.atleast_1d(7).shape\n[1,]"},
      {"atleast_2d", atleast_2d, ">>> jt.atleast_2d([1, 2]).shape\n[1,2,]"},
      {"atleast_3d", atleast_3d, ">>> jt.atleast_3d([1, 2]).shape\n[1,2,1,]"},
  };
  for (const auto& [name, op, example] : raisers) {
    api.function(
        name,
        [name, op](const nb::args& tensors) {
          const bool single = tensors.size() == 1, listed = single && lists_vars(tensors[0]);
          std::vector<Var> vars = vars_of(name, listed ? nb::handle(tensors[0]) : nb::handle(tensors));
          for (Var& var : vars) var = op(var).alias();
          return nb::borrow<nb::any>(single && !listed ? nb::object(wrap(vars[0])) : tuple_of(vars));
        },
        "tensors"_a,
        docstring(
            "Adds axes of size 1 if there are too few, as in NumPy. Several Vars, or a list of them, give a tuple.",
            example));
  }
}

void bind_blocks(Api& api) {
  api.internal(
      "pixel_shuffle", pixel_shuffle, "x"_a, "factor"_a, "mode"_a = "CRD",
      R"([..., C * r * r, H, W] to [..., C, H * r, W * r]. In the mode "DCR", C is the fast part of the channel.)"
      R"(

>>> jt.nn.pixel_shuffle(jt.arange(4).reshape(4, 1, 1), 2)
jt.Var([[[0 1]
  [2 3]]], dtype=int32))");
  api.internal("pixel_unshuffle", pixel_unshuffle, "x"_a, "factor"_a, "mode"_a = "CRD",
               R"(The inverse of `pixel_shuffle`.

>>> jt.nn.pixel_unshuffle(jt.zeros(1, 3, 8, 8), 2).shape
[1,12,4,4,])");
  api.internal("space_to_batch", space_to_batch, "x"_a, "block"_a, "padding"_a = 0,
               R"(Pads x [N, C, ...], and moves each position within a block to the slow part of the batch axis.

>>> jt.nn.space_to_batch([[[1, 2, 3, 4]]], 2).tolist()
[[[1, 3]], [[2, 4]]])");
  api.internal("batch_to_space", batch_to_space, "x"_a, "block"_a, "crops"_a = 0, R"(The inverse of `space_to_batch`.

>>> jt.nn.batch_to_space([[[1, 3]], [[2, 4]]], 2)
jt.Var([[[1 2 3 4]]], dtype=int32))");
  api.function("make_grid", grid_of, "x"_a, "nrow"_a = 8, "padding"_a = 2, "normalize"_a = false,
               "range"_a = nb::none(), "scale_each"_a = false, "pad_value"_a = 0,
               "Images [N, C, H, W] as one, with up to `nrow` in each row. A single image keeps its shape. `normalize` "
               "maps `range` to 0 to 1; by default "
               "that is the range of all, or with `scale_each` of each."
               R"(

>>> jt.make_grid(jt.ones(8, 3, 10, 10), nrow=4).shape
[3,26,50,])");
}

}  // namespace

void bind_index_rearrange(Api& api) {
  api.method("diag", diag, "x", "diagonal"_a = 0,
             R"(A matrix's diagonal, or the matrix that has a vector for its diagonal.

>>> jt.diag([1, 2])
jt.Var([[1 0]
 [0 2]], dtype=int32))");
  api.method("diagonal", diagonal, "x", "offset"_a = 0, "dim1"_a = 0, "dim2"_a = 1,
             R"(A diagonal of two axes, as the last axis. A positive `offset` is above the main one.

>>> jt.diagonal([[1, 2], [3, 4]])
jt.Var([1 4], dtype=int32))");
  api.method("reverse_sequence", reverse_sequence, "x", "lengths"_a, "seq_dim"_a, "batch_dim"_a = 0,
             R"(Reverses the first lengths[b] elements along `seq_dim`, for each b along `batch_dim`.

>>> jt.reverse_sequence([[1, 2, 3], [4, 5, 6]], [2, 3], 1)
jt.Var([[2 1 3]
 [6 5 4]], dtype=int32))");
  api.function(
      "meshgrid",
      [](const nb::args& tensors, std::string_view indexing) {
        const bool listed = tensors.size() == 1 && (PyList_Check(tensors[0].ptr()) || PyTuple_Check(tensors[0].ptr()));
        return meshgrid(vars_of("meshgrid", listed ? nb::handle(tensors[0]) : nb::handle(tensors)), indexing);
      },
      "tensors"_a, "indexing"_a = "ij",
      "Each vector, spread over the grid that they span. \"xy\" swaps the first two axes. They may come as one list."
      R"(

>>> [grid.tolist() for grid in jt.meshgrid([1, 2], [3, 4])]
[[[1, 1], [2, 2]], [[3, 4], [3, 4]]])");
  api.internal(
      "one_hot",
      [](const Var& x, std::int64_t classes, int dim, Scalar on, Scalar off) {
        return one_hot(x, classes == -1 ? std::nullopt : std::optional(classes), dim, on, off);
      },
      "x"_a, "num_classes"_a = -1, "dim"_a = -1, "on_value"_a = 1, "off_value"_a = 0,
      "A new axis with `on_value` at the index that x names. Float values give floats. Without `num_classes` it syncs."
      R"(

>>> jt.nn.one_hot([2, 0])
jt.Var([[0 0 1]
 [1 0 0]], dtype=int32))");
  bind_several(api);
  bind_blocks(api);
}

}  // namespace jute::python
