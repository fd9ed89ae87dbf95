#include "ops/core/arithmetic.h"

#include <algorithm>
#include <cstdint>
#include <numbers>

#include "jit/ir/size_classes.h"
#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"

namespace jute {
namespace {

Var of_floats(std::string_view op, Prim prim, const Operand& a, const Operand& b) {
  const Dtype dtype = float_type(promote(a, b));
  const Var left = as_var(op, a, dtype), right = as_var(op, b, dtype);
  return elementwise(op, prim, dtype, {&left, &right});
}

/// True where an integer quotient is negative and inexact, so that rounding it down differs from truncating it.
Var rounds_away(const Operand& a, const Operand& b) { return not_equal(a % b, 0) & ((a < 0) ^ (b < 0)); }

Var scaled(const Var& x, double factor) { return cast(x, float_type(x.dtype())) * factor; }

/// Checks a scale or a zero point, and reshapes it to broadcast to x.
Var per_channel(std::string_view op, std::string_view name, const Operand& given, const Var& x, Dtype dtype,
                std::optional<int> dim) {
  const Var values = as_var(op, given, dtype);
  Shape shape{dim ? x.shape()[checked_axis(op, *dim, x.shape())] : 1};
  if (values.numel() == 1) return node::reshape(values, {});
  if (values.numel() != shape[0]) {
    refuse(op, "{} has shape {}; expected one number, or one for each index along dim of shape {}", name,
           to_string(values.shape()), to_string(x.shape()));
  }
  while (dim && shape.rank() < x.rank() - checked_axis(op, *dim, x.shape())) shape.push_back(1);
  return node::reshape(values, shape);
}

Dtype unsigned_like(Dtype dtype) {
  switch (size_of(dtype)) {
    case 1: return Dtype::uint8;
    case 2: return Dtype::uint16;
    case 4: return Dtype::uint32;
    default: return Dtype::uint64;
  }
}

/// Returns the bits of x as `dtype`, which has the same size.
Var reinterpret(const Var& x, Dtype dtype) {
  return x.dtype() == dtype ? x : elementwise({}, Prim::bitcast, dtype, {&x}, GradientRule{});
}

/// Splits or joins unsigned integers into those of `dtype`, low bytes first, as they are in memory. The result has the
/// right elements in row-major order, and the caller gives it a shape.
Var regroup_bytes(const Var& x, Dtype dtype) {
  const bool splits = size_of(dtype) < size_of(x.dtype());
  const Dtype wide = splits ? x.dtype() : dtype, narrow = splits ? dtype : x.dtype();
  const std::int64_t pieces = size_of(wide) / size_of(narrow), words = splits ? x.numel() : x.numel() / pieces;
  // Eight pieces take two axes, since only tiny axes are unrolled and fuse like elementwise work.
  const std::int64_t inner = std::min(pieces, kTinyExtent);
  const Shape by_word{words, pieces / inner, inner};
  const Axes within_word = axes_from(1, 3);
  const Var shifts = cast(flat_position(by_word, within_word) * (8 * size_of(narrow)), wide);
  if (splits) return cast(right_shift(node::reshape(x, {words, 1, 1}), shifts), narrow);
  return node::reduce(left_shift(cast(node::reshape(x, by_word), wide), shifts), Combine::bitwise_or, within_word,
                      KeepDims::no);
}

}  // namespace

Var fmod(const Operand& a, const Operand& b) {
  if (is_inexact(promote(a, b))) return of_floats("fmod", Prim::fmod, a, b);
  const Var rest = a % b;
  return where(rounds_away(a, b), rest - b, rest);
}

Var rounded_divide(const Operand& a, const Operand& b, std::string_view mode) {
  if (mode != "trunc" && mode != "floor") refuse("divide", "rounding_mode is '{}'; expected trunc or floor", mode);
  if (is_inexact(promote(a, b))) return mode == "trunc" ? trunc(a / b) : floor_divide(a, b);
  Var quotient = floor_divide(a, b);
  return mode == "floor" ? quotient : quotient + cast(rounds_away(a, b), quotient.dtype());
}

Var div_no_nan(const Operand& a, const Operand& b) {
  const Dtype dtype = float_type(promote(a, b));
  const Var divisor = as_var("div_no_nan", b, dtype), is_zero = equal(divisor, 0);
  return masked_fill(as_var("div_no_nan", a, dtype) / masked_fill(divisor, is_zero, 1), is_zero, 0);
}

Var addcmul(const Var& x, const Operand& a, const Operand& b, Scalar value) { return x + a * b * value; }
Var addcdiv(const Var& x, const Operand& a, const Operand& b, Scalar value) { return x + a / b * value; }

Var hypot(const Operand& a, const Operand& b) { return of_floats("hypot", Prim::hypot, a, b); }
Var deg2rad(const Var& x) { return scaled(x, std::numbers::pi / 180); }
Var rad2deg(const Var& x) { return scaled(x, 180 / std::numbers::pi); }

Var safe_log(const Var& x) {
  return cast(log(safe_clip(cast(x, working_type(x.dtype())), 1e-30, 1e30)), float_type(x.dtype()));
}

Var bitwise_count(const Var& x) {
  if (x.dtype() == Dtype::boolean) return x;
  require_integer("bitwise_count", x.dtype());
  const int width = 8 * size_of(x.dtype());
  const Dtype word = width == 64 ? Dtype::uint64 : Dtype::uint32;
  const std::uint64_t ones = ~std::uint64_t{0} >> (64 - width);
  // Each step adds neighbouring fields, which doubles their width.
  Var counts = cast(x, word) & constant(ones, word);
  for (int field = 1; field < width; field *= 2) {
    const Var mask = constant(ones / ((std::uint64_t{1} << field) + 1), word);
    counts = (counts & mask) + (right_shift(counts, field) & mask);
  }
  return cast(counts, x.dtype());
}

Var bitcast(const Var& x, Dtype dtype) {
  if (dtype == x.dtype()) return x;
  for (const Dtype either : {x.dtype(), dtype}) require_real("view", either);
  if (!x.has_axes() && size_of(dtype) == size_of(x.dtype())) {
    return node::reshape(bitcast(node::reshape(x, {1}), dtype), {});
  }
  require_axes("view", "x", x);
  if (dtype == Dtype::boolean) return cast(bitcast(x, Dtype::uint8), dtype);
  if (size_of(dtype) == size_of(x.dtype()) && !is_float(dtype) && !is_float(x.dtype())) return cast(x, dtype);
  Shape shape = x.shape();
  const std::int64_t row_bytes = shape.back() * size_of(x.dtype());
  if (row_bytes % size_of(dtype) != 0) {
    refuse("view", "the last axis of {} of shape {} is no whole number of {}", name_of(x.dtype()), to_string(shape),
           name_of(dtype));
  }
  shape.back() = row_bytes / size_of(dtype);
  const Var numbers = x.dtype() == Dtype::boolean ? cast(x, Dtype::uint8) : x;
  if (size_of(dtype) == size_of(x.dtype())) return reinterpret(numbers, dtype).stopped();
  const Var bits = regroup_bytes(reinterpret(numbers, unsigned_like(x.dtype())), unsigned_like(dtype));
  return reinterpret(node::reshape(bits, shape), dtype).stopped();
}

Var quantize(const Var& x, const Operand& scale, const Operand& zero_point, Dtype dtype, std::optional<int> dim) {
  constexpr std::string_view kOp = "quantize";
  require_integer(kOp, dtype);
  if (scale.is_number() && !(scale.number().to_double() > 0)) {
    refuse(kOp, "scale is {}; expected more than 0", to_string(scale.number()));
  }
  const Dtype working = working_type(x.dtype());
  const Var steps = round(cast(x, working) / per_channel(kOp, "scale", scale, x, working, dim)) +
                    per_channel(kOp, "zero_point", zero_point, x, working, dim);
  if (size_of(dtype) >= 4) return cast(steps, dtype);  // These casts saturate by themselves.
  const int count = 1 << (8 * size_of(dtype)), lowest = is_signed(dtype) ? -count / 2 : 0;
  return cast(clamp(steps, lowest, lowest + count - 1), dtype);
}

Var dequantize(const Var& q, const Operand& scale, const Operand& zero_point, std::optional<int> dim) {
  constexpr std::string_view kOp = "dequantize";
  require_integer(kOp, q.dtype());
  return (cast(q, Dtype::float32) - per_channel(kOp, "zero_point", zero_point, q, Dtype::float32, dim)) *
         per_channel(kOp, "scale", scale, q, Dtype::float32, dim);
}

}  // namespace jute
