#include "ops/nn/patches.h"

#include <utility>

#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/index/gather.h"
#include "ops/index/rearrange.h"
#include "ops/index/subscript.h"
#include "ops/nn/windows.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

/// The loop [N, C, taps..., windows...] over an image's patches, and where it reads the image.
struct Patches {
  Patches(std::string_view op, const Shape& image, const PoolOptions& options) : loop{image[0], image[1]} {
    const std::vector<Windows> windows = sliding_windows(op, image, options);
    const int count = static_cast<int>(windows.size());
    for (const Windows& along : windows) loop.push_back(along.taps);
    for (const Windows& along : windows) loop.push_back(along.count);
    const Point at = coordinates_of(checked_shape(op, loop));
    access.map.point = {at[0], at[1]};
    for (int axis = 0; axis < count; ++axis) {
      const Windows& along = windows[axis];
      access.map.point.push_back(at[2 + count + axis] * along.stride + at[2 + axis] * along.dilation - along.padding);
    }
    columns = {image[0], loop.product(1, 2 + count), loop.product(2 + count, loop.rank())};
  }

  Shape loop, columns;
  Access access;
};

/// Spreads the elements of x `base_dilation` apart, with `fill` between them.
Var spread(const Var& x, const PoolOptions& options, const Dims& base_dilation, const Var& fill) {
  checked_first_spatial("reduce_window", x, options.kernel.size());
  Dims gaps = checked_per_axis("reduce_window", "base_dilation", base_dilation, options.kernel.size(), 1);
  for (std::int64_t& gap : gaps) --gap;
  return dilated(x, gaps, fill);
}

/// Returns the windows of x as [leading axes..., windows..., taps...], and the list of the taps' axes.
std::pair<Var, Dims> windows_of(const Var& x, const PoolOptions& options, const Dims& base_dilation, const Var& fill) {
  const Var source = spread(x, options, base_dilation, fill);
  Dims taps;
  for (int axis = 0; axis < options.kernel.size(); ++axis) taps.push_back(x.rank() + axis);
  return {unfolded(source, sliding_windows("reduce_window", source.shape(), options), fill), taps};
}

std::vector<Var> each(const std::vector<Var>& vars, const std::function<Var(const Var&)>& function) {
  std::vector<Var> results;
  results.reserve(vars.size());
  for (const Var& x : vars) results.push_back(function(x));
  return results;
}

std::vector<Var> combined(const Combiner& combine, const std::vector<Var>& earlier, const std::vector<Var>& later) {
  std::vector<Var> results = combine(earlier, later);
  if (results.size() != later.size())
    refuse("reduce", "the function gave {} Vars for {}", results.size(), later.size());
  for (const Var& result : results) {
    if (result.shape() != later[0].shape()) {
      refuse("reduce", "the function gave shape {} for shape {}; it should work element by element",
             to_string(result.shape()), to_string(later[0].shape()));
    }
  }
  return results;
}

/// Reduces each matrix, which has at least one column, to one column by combining neighbours in pairs.
std::vector<Var> reduced_in_pairs(std::vector<Var> rows, const Combiner& combine) {
  std::vector<Var> tail;  // The odd columns that were left over, combined.
  for (std::int64_t count = rows[0].shape()[1]; count > 1; count /= 2) {
    if (count % 2 == 1) {
      const std::vector<Var> last = each(rows, [&](const Var& x) { return narrow(x, 1, count - 1, 1); });
      tail = tail.empty() ? last : combined(combine, last, tail);
    }
    const auto every_other = [&](std::int64_t start) {
      const Subscript subscripts[] = {Slice{}, Slice{start, count / 2 * 2, 2}};
      return each(rows, [&](const Var& x) { return getitem(x, subscripts); });
    };
    rows = combined(combine, every_other(0), every_other(1));
  }
  return tail.empty() ? rows : combined(combine, rows, tail);
}

}  // namespace

Var unfold(const Var& x, const PoolOptions& options) {
  if (x.rank() != options.kernel.size() + 2) {
    refuse("unfold", "the shape is {}; expected [N, C] and {} more axes", to_string(x.shape()), options.kernel.size());
  }
  Patches patches("unfold", x.shape(), options);
  return node::reshape(node::reindex(x, patches.loop, std::move(patches.access)), patches.columns);
}

Var fold(const Var& columns, const Dims& size, const PoolOptions& options) {
  constexpr std::string_view kOp = "fold";
  if (columns.rank() != 3) refuse(kOp, "the shape is {}; expected [N, C * taps, windows]", to_string(columns.shape()));
  const int count = options.kernel.size();
  const Shape kernel(std::span<const std::int64_t>(checked_per_axis(kOp, "kernel_size", options.kernel, count, 1)));
  Shape image{columns.shape()[0], columns.shape()[1] / checked_shape(kOp, kernel).numel()};
  image.append(checked_per_axis(kOp, "output_size", size, count, 1));
  Patches patches(kOp, checked_shape(kOp, image), options);
  if (patches.columns != columns.shape()) {
    refuse(kOp, "the shape is {}, but an image of shape {} has patches of shape {}", to_string(columns.shape()),
           to_string(image), to_string(patches.columns));
  }
  return node::reindex_reduce(node::reshape(columns, patches.loop), constant(0, columns.dtype()), image,
                              std::move(patches.access), Combine::add);
}

Var max_unpool(const Var& x, const Var& indices, const Dims& size) {
  constexpr std::string_view kOp = "max_unpool";
  const int first = checked_first_spatial(kOp, x, size.size());
  if (indices.shape() != x.shape()) {
    refuse(kOp, "indices have shape {}; expected {}", to_string(indices.shape()), to_string(x.shape()));
  }
  Shape shape(std::span<const std::int64_t>(x.shape()).first(first));
  shape.append(checked_per_axis(kOp, "output_size", size, size.size(), 1));
  const Var zeros = flatten(constant(0, x.dtype(), checked_shape(kOp, shape)), first);
  return node::reshape(scatter(zeros, first, flatten(indices, first), flatten(x, first)), shape);
}

Var local_response_norm(const Var& x, std::int64_t size, double alpha, double beta, double k) {
  constexpr std::string_view kOp = "local_response_norm";
  if (x.rank() < 2) refuse(kOp, "the shape is {}; expected [N, C, ...]", to_string(x.shape()));
  checked_per_axis(kOp, "size", {size}, 1, 1);
  const Var wide = cast(x, working_type(x.dtype()));
  Shape loop = x.shape();
  loop.push_back(size);
  Point point = coordinates_of(x.shape());
  point[1] += Index::coordinate(x.rank(), size) - size / 2;
  const Var level = mean(sqr(node::reindex(wide, loop, {{std::move(point)}})), {-1}) * alpha + k;
  return cast(wide * exp(log(level) * -beta), float_type(x.dtype()));
}

Var reduce_window(const Var& x, std::string_view op, const PoolOptions& options, const Dims& base_dilation) {
  if (op == "mean") return pool(spread(x, options, base_dilation, {}), op, options);
  const auto [combine, logical] = checked_combine("reduce_window", op, x.dtype());
  if (combine == Combine::assign) refuse("reduce_window", "'{}' assigns, and combines nothing", op);
  const Var source = cast(x, logical ? Dtype::boolean : accumulator_type(x.dtype()));
  const auto [elements, taps] = windows_of(source, options, base_dilation, identity(combine, source.dtype()));
  Var result =
      node::reduce(elements, combine, checked_axes("reduce_window", taps, elements.shape()), KeepDims::no, Ties::first);
  const bool grows = !is_float(x.dtype()) && (combine == Combine::add || combine == Combine::multiply);
  return grows ? result : cast(result, x.dtype());
}

std::vector<Var> reduce_by(const std::vector<Var>& operands, const Combiner& combine, const Dims& dims, KeepDims keep,
                           const std::vector<Var>& initial) {
  constexpr std::string_view kOp = "reduce";
  if (operands.empty()) refuse(kOp, "there is nothing to reduce");
  if (!initial.empty() && initial.size() != operands.size()) {
    refuse(kOp, "init has {} values for {} Vars", initial.size(), operands.size());
  }
  const Shape& shape = operands[0].shape();
  const Axes axes = checked_axes(kOp, dims, shape);
  const std::int64_t kept = count_along(shape, Axes{~axes.bits}), count = count_along(shape, axes);
  if (count == 0 && initial.empty()) refuse(kOp, "shape {} has no elements to reduce; give init", to_string(shape));
  Dims order;
  for (const bool reduced : {false, true}) {
    for (int axis = 0; axis < shape.rank(); ++axis) {
      if (axes.has(axis) == reduced) order.push_back(axis);
    }
  }
  std::vector<Var> results = each(initial, [&](const Var& value) {
    if (value.numel() != 1) refuse(kOp, "init has shape {}; expected one element", to_string(value.shape()));
    return node::broadcast(node::reshape(value, {1}), {kept, 1});
  });
  const std::vector<Var> rows = each(operands, [&](const Var& x) {
    if (x.shape() != shape) refuse(kOp, "shapes {} and {} differ", to_string(shape), to_string(x.shape()));
    return node::reshape(permute(x, order), {kept, count});
  });
  if (count > 0) {
    const std::vector<Var> totals = reduced_in_pairs(rows, combine);
    results = results.empty() ? totals : combined(combine, results, totals);
  }
  return each(results, [&](const Var& x) { return node::reshape(x, reduced_shape(shape, axes, keep)); });
}

Var reduce_window_by(const Var& x, const Combiner& combine, const Var& initial, const PoolOptions& options,
                     const Dims& base_dilation) {
  if (initial.numel() != 1)
    refuse("reduce_window", "init has shape {}; expected one element", to_string(initial.shape()));
  const Var fill = cast(node::reshape(initial, {1}), x.dtype()).stopped();
  const auto [elements, taps] = windows_of(x, options, base_dilation, fill);
  return reduce_by({elements}, combine, taps)[0];
}

}  // namespace jute
