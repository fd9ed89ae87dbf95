#include "ops/heavy/product_nodes.h"

#include <memory>

#include "jit/ir/narrow_product.h"
#include "ops/core/nodes.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

Var product_gradient(const Backward& backward, int position) {
  return position == 0 ? node::matmul_transpose(backward.upstream(), backward.operand(1))
                       : node::matmul(swapped(backward.operand(0)), backward.upstream());
}

/// For a times the transpose of b. The `swapped` here cancels against the gradient of the one in the forward pass, so
/// b's gradient is computed in b's own layout.
Var swapped_product_gradient(const Backward& backward, int position) {
  if (position == 0) return product_gradient(backward, position);
  return swapped(node::matmul(swapped(backward.upstream()), backward.operand(0)));
}

Var record_product(const Var& a, const Var& b, Var (*gradient)(const Backward&, int),
                   const Operation& operation = {.kind = Kind::matmul}) {
  Shape shape = a.shape();
  shape.back() = b.shape().back();
  return record(operation, a.dtype(), shape, {&a, &b}, {gradient, Reads::other_operands});
}

/// The three kinds are the partial derivatives of sum(convolution(image, weight) * upstream), which is linear in each
/// of its three tensors. So each kind's gradients are the other two kinds.
Var convolution_gradient(const Backward& backward, int position) {
  using enum Kind;
  const Var &g = backward.upstream(), other = backward.operand(1 - position);
  const auto by = [&](Kind kind, const Var& first, const Var& second) {
    return node::convolution(kind, first, second, backward.operand_shape(position), backward.operation().convolution());
  };
  switch (backward.operation().kind) {
    case convolution:
      return position == 0 ? by(convolution_image_gradient, g, other) : by(convolution_weight_gradient, other, g);
    case convolution_image_gradient:
      return position == 0 ? by(convolution, g, other) : by(convolution_weight_gradient, g, other);
    default: return position == 0 ? by(convolution_image_gradient, other, g) : by(convolution, other, g);
  }
}

}  // namespace

Shape batch_of(const Var& x) { return Shape(std::span(x.shape().data(), x.rank() - 2)); }

Shape matrices(Shape batch, std::int64_t rows, std::int64_t columns) {
  batch.push_back(rows);
  batch.push_back(columns);
  return batch;
}

Var in_batch(const Var& x, const Shape& batch) {
  return node::broadcast(x, matrices(batch, rows_of(x), x.shape().back()));
}

Var swapped(const Var& x) { return transpose(x, -2, -1); }

Var node::matmul(const Var& a, const Var& b) { return record_product(a, b, product_gradient); }

Var node::matmul_transpose(const Var& a, const Var& b) {
  return record_product(a, swapped(b), swapped_product_gradient);
}

Var node::matmul_quantized(const Var& a, const Var& b) {
  return record_product(a, swapped(b), swapped_product_gradient, jit::rounding_matmul());
}

Var node::convolution(Kind kind, const Var& first, const Var& second, const Shape& shape, const Convolution& geometry) {
  return record({.kind = kind, .detail = std::make_shared<const Detail>(geometry)}, first.dtype(), shape,
                {&first, &second}, {convolution_gradient, Reads::other_operands});
}

}  // namespace jute
