#include "ops/linalg/products.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

Var times(const Var& x, const Scalar& factor) {
  return factor.imag() == 0 && factor.real().to_double() == 1 ? x : x * factor;
}

/// Makes x a matrix whose columns run over `dims`, in their order. The sizes of its other axes are appended to `kept`.
Var with_columns(const Var& x, const Dims& dims, Shape& kept) {
  const Axes summed = dims.empty() ? Axes{} : checked_axes("tensordot", dims, x.shape());
  if (std::popcount(summed.bits) != dims.size()) refuse("tensordot", "dims {} name an axis twice", to_string(dims));
  Dims order;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (summed.has(axis)) continue;
    order.push_back(axis);
    kept.push_back(x.shape()[axis]);
  }
  order.append(dims);
  return node::reshape(permute(x, order), {count_along(x.shape(), Axes{~summed.bits}), count_along(x.shape(), summed)});
}

}  // namespace

Var outer(const Var& a, const Var& b) {
  Shape shape = a.shape();
  for (int axis = 0; axis < b.rank(); ++axis) shape.push_back(1);
  return node::reshape(a, checked_shape("outer", shape)) * b;
}

Var cross(const Var& a, const Var& b, int dim) {
  const Shape shape = checked_broadcast("cross", a.shape(), b.shape());
  const int from_end = checked_axis("cross", dim, shape) - shape.rank();
  const auto components = [&](const Var& x) {
    if (x.rank() < -from_end || x.shape()[x.rank() + from_end] != 3) {
      refuse("cross", "shapes {} and {} should have size 3 along dim {}", to_string(a.shape()), to_string(b.shape()),
             dim);
    }
    return split(x, 1, from_end);
  };
  const std::vector<Var> u = components(a), v = components(b);
  const Var parts[] = {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
  return concat(parts, from_end);
}

Var kron(const Var& a, const Var& b) {
  Shape blocks, within, shape;
  for (int from_end = std::max(a.rank(), b.rank()); from_end > 0; --from_end) {
    const auto size = [&](const Var& x) { return from_end > x.rank() ? 1 : x.shape()[x.rank() - from_end]; };
    blocks.append(Dims{size(a), 1});
    within.append(Dims{1, size(b)});
    shape.push_back(checked_shape("kron", {size(a), size(b)}).numel());
  }
  return node::reshape(node::reshape(a, checked_shape("kron", blocks)) * node::reshape(b, within), shape);
}

Var addmm(const Var& c, const Var& a, const Var& b, Scalar beta, Scalar alpha) {
  Var product = times(matmul(a, b), alpha);
  if (!broadcasts_to(c.shape(), product.shape())) {
    refuse("addmm", "shape {} does not broadcast to the product's, {}", to_string(c.shape()),
           to_string(product.shape()));
  }
  return beta.imag() == 0 && beta.real().to_double() == 0 ? product : product + times(c, beta);
}

Var bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias) {
  const Shape& sizes = weight.shape();
  if (weight.rank() != 3 || !a.has_axes() || !b.has_axes() || a.shape().back() != sizes[1] ||
      b.shape().back() != sizes[2] || (bias.defined() && bias.numel() != sizes[0])) {
    refuse("bilinear",
           "shapes {} and {} do not suit a weight of shape {}; expected [..., A], [..., B] and [K, A, B], "
           "and K biases",
           to_string(a.shape()), to_string(b.shape()), to_string(sizes));
  }
  Shape halfway = b.shape();
  halfway.back() = sizes[0];
  halfway.push_back(sizes[1]);
  const Var rows = node::reshape(linear(b, node::reshape(weight, {sizes[0] * sizes[1], sizes[2]})), halfway);
  Var result = sum(rows * unsqueeze(a, -2), {-1});
  return bias.defined() ? result + node::reshape(bias, {sizes[0]}) : result;
}

Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims) {
  constexpr std::string_view kOp = "tensordot";
  const auto sizes = [&](const Var& x, const Dims& dims) {
    Shape found;
    for (const std::int64_t dim : dims) found.push_back(x.shape()[checked_axis(kOp, dim, x.shape())]);
    return found;
  };
  if (sizes(a, a_dims) != sizes(b, b_dims)) {
    refuse(kOp, "dims {} of shape {} and dims {} of shape {} differ in size", to_string(a_dims), to_string(a.shape()),
           to_string(b_dims), to_string(b.shape()));
  }
  Shape shape;
  const Var left = with_columns(a, a_dims, shape), right = with_columns(b, b_dims, shape);
  return node::reshape(matmul_transpose(left, right), checked_shape(kOp, shape));
}

}  // namespace jute
