#include "ops/reduce/reduce.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/recognize_contraction.h"
#include "ops/shape/join.h"

namespace jute {
namespace {

/// Widens bools and 16-bit floats, of which a reduce node takes no maximum or minimum.
Var comparable(const Var& x) { return is_integer(x.dtype()) ? x : cast(x, accumulator_type(x.dtype())); }

/// Sums `wide` along `axes`, as a matmul or a convolution if it is one.
Var total(const Var& wide, Axes axes, KeepDims keep) {
  if (Var product = recognize_contraction(wide, axes, keep); product.defined()) return product;
  return node::reduce(wide, Combine::add, axes, keep);
}

Var average(const Var& wide, Axes axes, KeepDims keep) {
  return total(wide, axes, keep) / count_along(wide.shape(), axes);
}

Var extreme(std::string_view op, const Var& x, Combine combine, Axes axes, KeepDims keep, Ties ties = Ties::share) {
  if (count_along(x.shape(), axes) == 0) {
    refuse(op, "shape {} has no elements along the reduced axes, so none is the {}", to_string(x.shape()),
           name_of(combine));
  }
  require_real(op, x.dtype());
  return cast(node::reduce(comparable(x), combine, axes, keep, ties), x.dtype());
}

Var logical(std::string_view op, const Var& x, Combine combine, const Dims& dims, KeepDims keep) {
  return node::reduce(cast(x, Dtype::boolean), combine, checked_axes(op, dims, x.shape()), keep);
}

Var variance(std::string_view op, const Var& x, const Dims& dims, bool unbiased, KeepDims keep) {
  const Axes axes = checked_axes(op, dims, x.shape());
  const Var wide = cast(x, working_type(x.dtype()));
  const std::int64_t degrees_of_freedom = std::max<std::int64_t>(count_along(x.shape(), axes) - (unbiased ? 1 : 0), 0);
  return total(sqr(wide - average(wide, axes, KeepDims::yes)), axes, keep) / degrees_of_freedom;
}

/// x to the `exponent`, with a gradient of 0 where x is 0, since the true one may be infinite there.
Var power_flat_at_zero(const Var& x, double exponent) {
  const Var is_zero = equal(x, 0);
  return where(is_zero, std::pow(0.0, exponent), pow(where(is_zero, 1, x), exponent));
}

/// The p-th root of the sum of |x| to the p. No power overflows or underflows unless the result does.
Var root_of_powers(const Var& x, double p, Axes axes) {
  if (p == 2 && x.dtype() == Dtype::float32) {
    const Var squares = node::reduce(sqr(cast(x, Dtype::float64)), Combine::add, axes, KeepDims::yes);
    return cast(power_flat_at_zero(squares, 0.5), Dtype::float32);
  }
  // The scale cancels, so it needs no gradient. For the Euclidean norm it is a power of 2, which rounds nothing.
  const Var leading = node::reduce(abs(x.stopped()), p > 0 ? Combine::maximum : Combine::minimum, axes, KeepDims::yes);
  const Var size = p == 2 ? pow(2.0, floor(log2(leading) - 1)) : leading;
  const Var scale = where((size > 0) & isfinite(size), size, 1).stopped();
  const Var powers = p == 2 ? sqr(x / scale) : power_flat_at_zero(abs(x / scale), p);
  return power_flat_at_zero(node::reduce(powers, Combine::add, axes, KeepDims::yes), 1 / p) * scale;
}

/// No reduce node multiplies complex numbers, so each axis is halved until one factor is left.
Var complex_prod(const Var& x, Axes axes, KeepDims keep) {
  const Shape shape = reduced_shape(x.shape(), axes, keep);
  if (x.numel() == 0) return constant(1, x.dtype(), shape).detached();
  Var factors = x;
  for (int axis = 0; axis < x.rank(); ++axis) {
    for (std::int64_t size = x.shape()[axis]; axes.has(axis) && size > 1; size -= size / 2) {
      const std::int64_t half = size / 2;
      const Var pairs = narrow(factors, axis, 0, half) * narrow(factors, axis, half, half);
      factors = size % 2 == 0 ? pairs : concat(std::array{pairs, narrow(factors, axis, -1, 1)}, axis);
    }
  }
  return node::reshape(factors, shape);
}

Found arg_extreme(std::string_view op, const Var& x, Combine combine, std::optional<int> dim, KeepDims keep) {
  const Axes axes = dim ? Axes::only(checked_axis(op, *dim, x.shape())) : Axes::all(x.rank());
  const Var source = comparable(x), values = extreme(op, source, combine, axes, KeepDims::yes, Ties::first);
  return {cast(node::reshape(values, reduced_shape(x.shape(), axes, keep)), x.dtype()),
          first_position_of(source, values, axes, keep)};
}

}  // namespace

Var sum(const Var& x, const Dims& dims, KeepDims keep) {
  const Axes axes = checked_axes("sum", dims, x.shape());
  const Dtype dtype = sum_type(x.dtype());
  if (size_of(x.dtype()) >= 4) return total(x, axes, keep);
  return cast(total(cast(x, accumulator_type(dtype)), axes, keep), dtype);
}

Var prod(const Var& x, const Dims& dims, KeepDims keep) {
  const Axes axes = checked_axes("prod", dims, x.shape());
  if (is_complex(x.dtype())) return complex_prod(x, axes, keep);
  // Vector lanes multiply the factors in another order, in which float32 could overflow on the way to a modest result.
  const Dtype dtype = sum_type(x.dtype()), working = is_float(dtype) ? Dtype::float64 : dtype;
  return cast(node::reduce(cast(x, working), Combine::multiply, axes, keep), dtype);
}

Var mean(const Var& x, const Dims& dims, KeepDims keep) {
  const Axes axes = checked_axes("mean", dims, x.shape());
  const Dtype dtype = float_type(x.dtype());
  return cast(average(cast(x, accumulator_type(dtype)), axes, keep), dtype);
}

Var max(const Var& x, const Dims& dims, KeepDims keep) {
  return extreme("max", x, Combine::maximum, checked_axes("max", dims, x.shape()), keep);
}

Var min(const Var& x, const Dims& dims, KeepDims keep) {
  return extreme("min", x, Combine::minimum, checked_axes("min", dims, x.shape()), keep);
}

Var any(const Var& x, const Dims& dims, KeepDims keep) { return logical("any", x, Combine::bitwise_or, dims, keep); }
Var all(const Var& x, const Dims& dims, KeepDims keep) { return logical("all", x, Combine::bitwise_and, dims, keep); }

Var count_nonzero(const Var& x, const Dims& dims, KeepDims keep) {
  checked_axes("count_nonzero", dims, x.shape());
  return sum(cast(x, Dtype::boolean), dims, keep);
}

Var logsumexp(const Var& x, const Dims& dims, KeepDims keep) {
  const Axes axes = checked_axes("logsumexp", dims, x.shape());
  const Var wide = cast(x, working_type(x.dtype()));
  // The shift keeps exp finite. It cancels, so it needs no gradient; an infinite one would not cancel.
  const Var top = node::reduce(wide.stopped(), Combine::maximum, axes, KeepDims::yes);
  const Var shift = where(isinf(top), 0, top).stopped();
  const Var result = log(total(exp(wide - shift), axes, KeepDims::yes)) + shift;
  return cast(node::reshape(result, reduced_shape(x.shape(), axes, keep)), float_type(x.dtype()));
}

Var reduce(const Var& x, std::string_view op, const Dims& dims, KeepDims keep) {
  if (op == "mean") return mean(x, dims, keep);
  const NamedCombine named = checked_combine("reduce", op, x.dtype());
  if (named.logical) return cast(logical("reduce", x, named.combine, dims, keep), x.dtype());
  switch (named.combine) {
    case Combine::add: return sum(x, dims, keep);
    case Combine::multiply: return prod(x, dims, keep);
    case Combine::maximum: return max(x, dims, keep);
    case Combine::minimum: return min(x, dims, keep);
    case Combine::assign: refuse("reduce", "'{}' assigns, and combines nothing", op);
    default:
      return cast(node::reduce(comparable(x), named.combine, checked_axes("reduce", dims, x.shape()), keep), x.dtype());
  }
}

Var var(const Var& x, const Dims& dims, bool unbiased, KeepDims keep) {
  return cast(variance("var", x, dims, unbiased, keep), float_type(x.dtype()));
}

Var stddev(const Var& x, const Dims& dims, KeepDims keep) {
  return cast(power_flat_at_zero(variance("std", x, dims, true, keep), 0.5), float_type(x.dtype()));
}

Var norm(const Var& x, double p, const Dims& dims, KeepDims keep, double eps) {
  if (is_complex(x.dtype())) return norm(abs(x), p, dims, keep, eps);
  const Axes axes = checked_axes("norm", dims, x.shape());
  const Var wide = cast(x, working_type(x.dtype()));
  Var result;
  if (std::isinf(p)) {
    result = extreme("norm", abs(wide), p > 0 ? Combine::maximum : Combine::minimum, axes, keep);
  } else if (p == 0) {
    result = total(cast(not_equal(wide, 0), wide.dtype()), axes, keep);
  } else if (p == 1) {
    result = total(abs(wide), axes, keep);
  } else {
    result = node::reshape(root_of_powers(wide, p, axes), reduced_shape(x.shape(), axes, keep));
    if (eps > 0) result = (p > 0 ? maximum : minimum)(result, std::pow(eps, 1 / p));
  }
  return cast(result, float_type(x.dtype()));
}

Found argmax(const Var& x, std::optional<int> dim, KeepDims keep) {
  return arg_extreme("argmax", x, Combine::maximum, dim, keep);
}

Found argmin(const Var& x, std::optional<int> dim, KeepDims keep) {
  return arg_extreme("argmin", x, Combine::minimum, dim, keep);
}

Found arg_reduce(const Var& x, std::string_view op, std::optional<int> dim, KeepDims keep) {
  return arg_extreme("arg_reduce", x, checked_extreme("arg_reduce", op), dim, keep);
}

}  // namespace jute
