#include "ops/nn/quantized_weights.h"

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/product_nodes.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

constexpr int kNibbleBits = 4, kNibbleMask = 15, kNibbleZero = 8;

/// Returns the column [0, 4], by which the two halves of a group are shifted in their bytes.
Var nibble_shifts() { return coordinate({2, 1}, 0, Dtype::uint8) * kNibbleBits; }

}  // namespace

QuantizedGroups quantize_groups(const Var& weight, int bits, std::int64_t group_size) {
  constexpr std::string_view kOp = "quantize_groups";
  require_axes(kOp, "weight", weight);
  if (!is_float(weight.dtype())) refuse(kOp, "weight is {}; expected a float", name_of(weight.dtype()));
  if (bits != 8 && bits != 4) refuse(kOp, "bits is {}; expected 8 or 4", bits);
  if (group_size < 2 || group_size % 2 != 0 || weight.shape().back() % group_size != 0) {
    refuse(kOp, "group_size is {}; expected an even number that divides the last axis of {}", group_size,
           to_string(weight.shape()));
  }
  Shape shape = weight.shape();
  shape.back() /= group_size;
  shape.push_back(group_size);
  const Var groups = node::reshape(cast(weight.stopped(), Dtype::float32), shape);
  const Var highest = max(groups, {-1}, KeepDims::yes), lowest = min(groups, {-1}, KeepDims::yes);
  // The codes reach one step further below 0 than above, so the largest weight gets the lowest code.
  const int lowest_code = -(1 << (bits - 1));
  const Var largest = where(highest > -lowest, highest, lowest);
  const Var scales = cast(where(isfinite(largest), largest / lowest_code, largest - largest), Dtype::bfloat16);
  const Var steps = where(equal(scales, 0), 0, round(groups / cast(scales, Dtype::float32)));
  const Var codes = clamp(steps, lowest_code, -lowest_code - 1);
  if (bits == 8) return {cast(codes, Dtype::int8), scales};

  shape.back() = 2;
  shape.push_back(group_size / 2);
  const Var halves = left_shift(node::reshape(cast(codes + kNibbleZero, Dtype::uint8), shape), nibble_shifts());
  return {node::reduce(halves, Combine::bitwise_or, Axes::only(shape.rank() - 2), KeepDims::no), scales};
}

/// jit/passes/rewrite/read_narrow.cpp recognises these operators.
Var dequantize_groups(const Var& codes, const Var& scales) {
  constexpr std::string_view kOp = "dequantize_groups";
  if (codes.rank() < 2 || (codes.dtype() != Dtype::int8 && codes.dtype() != Dtype::uint8)) {
    refuse(kOp, "codes is {} of shape {}; expected int8 or uint8 [..., groups, bytes]", name_of(codes.dtype()),
           to_string(codes.shape()));
  }
  Shape shape = codes.shape();
  shape.back() = 1;
  if (scales.shape() != shape || !is_float(scales.dtype())) {
    refuse(kOp, "scales is {} of shape {}; expected a float of shape {}", name_of(scales.dtype()),
           to_string(scales.shape()), to_string(shape));
  }
  const Var weights =
      codes.dtype() == Dtype::int8
          ? cast(codes, Dtype::float32) * cast(scales, Dtype::float32)
          : (cast(right_shift(unsqueeze(codes, -2), nibble_shifts()) & kNibbleMask, Dtype::float32) - kNibbleZero) *
                cast(unsqueeze(scales, -2), Dtype::float32);
  return flatten(weights, codes.rank() - 2);
}

Var quantized_linear(const Var& x, const Var& codes, const Var& scales, const Var& bias) {
  constexpr std::string_view kOp = "quantized_linear";
  require_axes(kOp, "x", x);
  require_real(kOp, x.dtype());
  const Var weight = dequantize_groups(codes, scales);
  Shape shape = x.shape();
  if (weight.rank() != 2 || weight.shape()[1] != shape.back()) {
    refuse(kOp, "x has shape {} and the weights {}; expected [..., in] and [out, in]", to_string(shape),
           to_string(weight.shape()));
  }
  if (bias.defined() && bias.shape() != Shape{weight.shape()[0]}) {
    refuse(kOp, "bias has shape {}; expected [{}]", to_string(bias.shape()), weight.shape()[0]);
  }
  const Var rows = node::reshape(cast(x, Dtype::float32), {shape.product(0, x.rank() - 1), shape.back()});
  const Var product = node::matmul_quantized(rows, weight);
  shape.back() = weight.shape()[0];
  return node::reshape(bias.defined() ? product + cast(bias, Dtype::float32) : product, checked_shape(kOp, shape));
}

}  // namespace jute
