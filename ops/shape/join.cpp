#include "ops/shape/join.h"

#include <algorithm>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr std::int64_t kMostFusedFields = 32;

/// As in PyTorch, `concat` accepts a Var of shape [0] beside Vars of any rank.
bool is_placeholder(const Var& part) { return part.shape() == Shape{0}; }

Var sliced(const Var& x, int axis, std::int64_t start, std::int64_t length) {
  Shape shape = x.shape();
  shape[axis] = length;
  Access access{{coordinates_of(shape)}};
  access.map.point[axis] += access.add_offset(start, {0, x.shape()[axis] - length});
  return node::reindex(x, shape, std::move(access));
}

std::vector<Var> in_parts_of(const Var& x, int axis, std::int64_t size) {
  std::vector<Var> parts;
  const std::int64_t extent = x.shape()[axis];
  std::int64_t start = 0;
  do {
    parts.push_back(sliced(x, axis, start, std::min(size, extent - start)));
    start += parts.back().shape()[axis];
  } while (start < extent);
  return parts;
}

}  // namespace

Var concat(std::span<const Var> parts, int dim) {
  if (parts.empty()) refuse("concat", "there is nothing to join");
  const auto real = std::find_if_not(parts.begin(), parts.end(), is_placeholder);
  const Var& model = real == parts.end() ? parts[0] : *real;
  const int axis = checked_axis("concat", dim, model.shape());
  const Shape across = reduced_shape(model.shape(), Axes::only(axis), KeepDims::yes);
  Dtype dtype = model.dtype();
  Shape shape = across;
  shape[axis] = 0;
  for (const Var& part : parts) {
    dtype = promote(dtype, part.dtype());
    if (is_placeholder(part)) continue;
    if (part.rank() != model.rank() || reduced_shape(part.shape(), Axes::only(axis), KeepDims::yes) != across) {
      refuse("concat", "shapes {} and {} should differ only along dim {}", to_string(model.shape()),
             to_string(part.shape()), dim);
    }
    shape[axis] = checked_shape("concat", {shape[axis] + part.shape()[axis]})[0];
  }
  if (shape.numel() == 0) return constant(0, dtype, shape).detached();

  const GraphLock lock;
  // Storing the fields of records one after the other would take a pass over all records for each.
  const bool joins_fields = axis > 0 && shape.stride(axis) == 1 && shape[axis] <= kMostFusedFields;
  const Kind kind = std::ssize(parts) <= kMostFusedParts || joins_fields ? Kind::reindex : Kind::reindex_reduce;
  Var whole = constant(0, dtype);
  std::int64_t start = 0;
  for (const Var& part : parts) {
    if (part.numel() == 0) continue;
    whole = with_part(kind, whole, shape, cast(part, dtype), axis, start);
    start += part.shape()[axis];
  }
  return whole;
}

Var stack(std::span<const Var> parts, int dim) {
  if (parts.empty()) refuse("stack", "there is nothing to join");
  Shape shape = parts[0].shape();
  shape.insert(checked_axis("stack", dim, shape, 1), 1);
  std::vector<Var> layers;
  layers.reserve(parts.size());
  for (const Var& part : parts) {
    if (part.shape() != parts[0].shape()) {
      refuse("stack", "shapes {} and {} differ", to_string(parts[0].shape()), to_string(part.shape()));
    }
    layers.push_back(node::reshape(part, shape));
  }
  return concat(layers, dim);
}

Var narrow(const Var& x, int dim, std::int64_t start, std::int64_t length) {
  const int axis = checked_axis("narrow", dim, x.shape());
  const std::int64_t size = x.shape()[axis], first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    refuse<IndexError>("narrow", "{} elements from {} do not fit axis {} of shape {}", length, start, axis,
                       to_string(x.shape()));
  }
  return sliced(x, axis, first, length);
}

std::vector<Var> split(const Var& x, std::int64_t size, int dim) {
  if (size < 1) refuse("split", "the size is {}; expected at least 1", size);
  return in_parts_of(x, checked_axis("split", dim, x.shape()), size);
}

std::vector<Var> split_sizes(const Var& x, std::span<const std::int64_t> sizes, int dim) {
  const int axis = checked_axis("split", dim, x.shape());
  std::vector<Var> parts;
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > x.shape()[axis] - start) break;
    parts.push_back(sliced(x, axis, start, size));
    start += size;
  }
  if (parts.size() != sizes.size() || start != x.shape()[axis]) {
    refuse("split", "sizes {} do not make up axis {} of shape {}", to_string(Dims(sizes)), axis, to_string(x.shape()));
  }
  return parts;
}

std::vector<Var> chunk(const Var& x, std::int64_t count, int dim) {
  if (count < 1) refuse("chunk", "the count is {}; expected at least 1", count);
  const int axis = checked_axis("chunk", dim, x.shape());
  return in_parts_of(x, axis, (x.shape()[axis] - 1) / count + 1);
}

std::vector<Var> unbind(const Var& x, int dim) {
  const int axis = checked_axis("unbind", dim, x.shape());
  const Shape shape = reduced_shape(x.shape(), Axes::only(axis), KeepDims::no);
  std::vector<Var> parts;
  parts.reserve(x.shape()[axis]);
  for (std::int64_t position = 0; position < x.shape()[axis]; ++position) {
    parts.push_back(node::reshape(sliced(x, axis, position, 1), shape));
  }
  return parts;
}

}  // namespace jute
