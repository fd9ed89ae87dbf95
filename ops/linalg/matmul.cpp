#include "ops/linalg/matmul.h"

#include "jit/ir/size_classes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/product_nodes.h"
#include "ops/heavy/recognize_attention.h"
#include "ops/shape/movement.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Whether the right operand is [K, N] or [N, K].
enum class Right : std::uint8_t { plain, swapped };

Var product(const Var& a, const Var& b, Right right);

template <Right kRight>
Var real_product(const Var& a, const Var& b) {
  return product(a, b, kRight);
}

/// Multiplies operands of one batch. They have one dtype, or one is complex and the other has the dtype of its parts.
/// Integers and tiny matrices become a broadcast product and a sum.
Var product(const Var& a, const Var& b, Right right) {
  if (is_complex(a.dtype()) || is_complex(b.dtype())) {
    return complex_product(a, b, right == Right::plain ? real_product<Right::plain> : real_product<Right::swapped>);
  }
  // A tiny right operand, such as a rotation of points, would not fill a matmul's tile, and fuses as elementwise work.
  const bool is_tiny = std::max(rows_of(b), b.shape().back()) <= kTinyExtent && !is_half(a.dtype());
  if (is_float(a.dtype()) && !is_tiny) {
    if (right == Right::swapped) return node::matmul_transpose(a, b);
    Var attention = recognize_attention(a, b);
    return attention.defined() ? attention : node::matmul(a, b);
  }
  const Dtype wide = accumulator_type(a.dtype());
  const Var terms = unsqueeze(cast(a, wide), -1) * unsqueeze(cast(right == Right::swapped ? swapped(b) : b, wide), -3);
  return cast(node::reduce(terms, Combine::add, Axes::only(terms.rank() - 2), KeepDims::no), a.dtype());
}

Var multiplied(std::string_view op, const Var& left, const Var& other, Right right, const Var& bias = {}) {
  const GraphLock lock;
  const Dtype dtype = promote(left.dtype(), other.dtype());
  const auto converted = [&](const Var& x) {
    require_axes(op, "an operand", x);
    return cast(x, is_complex(x.dtype()) ? dtype : real_type(dtype));
  };
  Var a = converted(left), b = converted(other);
  if (a.rank() == 1) a = unsqueeze(a, 0);
  if (b.rank() == 1) b = unsqueeze(b, right == Right::plain ? 1 : 0);
  const std::int64_t depth = right == Right::plain ? rows_of(b) : b.shape().back();
  const std::int64_t columns = right == Right::plain ? b.shape().back() : rows_of(b);
  const std::optional<Shape> batch = common_shape(batch_of(a), batch_of(b));
  if (depth != a.shape().back() || !batch) {
    refuse(op, "shapes {} and {} do not multiply: {}", to_string(left.shape()), to_string(other.shape()),
           batch ? fmt::format("the inner sizes are {} and {}", a.shape().back(), depth)
                 : "their leading axes do not broadcast");
  }
  Shape shape = *batch;
  if (left.rank() > 1) shape.push_back(rows_of(a));
  if (other.rank() > 1) shape.push_back(columns);

  // With one matrix on the right, the batch is just more rows. Its gradient is then one product too, not a sum of many.
  Var result = b.rank() == 2 ? product(node::reshape(a, {a.shape().product(0, a.rank() - 1), depth}), b, right)
                             : product(in_batch(a, *batch), in_batch(b, *batch), right);
  if (bias.defined()) result = result + bias;
  return node::reshape(result, checked_shape(op, shape));
}

}  // namespace

Var matmul(const Var& a, const Var& b) { return multiplied("matmul", a, b, Right::plain); }

Var matmul_transpose(const Var& a, const Var& b) { return multiplied("matmul_transpose", a, b, Right::swapped); }

Var bmm(const Var& a, const Var& b) {
  if (a.rank() < 3 || b.rank() < 3) {
    refuse("bmm", "shapes {} and {} should have at least three axes", to_string(a.shape()), to_string(b.shape()));
  }
  return multiplied("bmm", a, b, Right::plain);
}

Var linear(const Var& x, const Var& weight, const Var& bias) {
  if (weight.rank() != 2) refuse("linear", "weight has shape {}; expected [out, in]", to_string(weight.shape()));
  if (!bias.defined()) return multiplied("linear", x, weight, Right::swapped);
  if (bias.numel() != weight.shape()[0] && bias.numel() != 1) {
    refuse("linear", "bias has shape {}; expected [{}]", to_string(bias.shape()), weight.shape()[0]);
  }
  return multiplied("linear", x, weight, Right::swapped, node::reshape(bias, {bias.numel()}));
}

}  // namespace jute
