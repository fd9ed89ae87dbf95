#include "bindings/jittor_rules/operators.h"

#include "bindings/jittor_rules/mixed_precision.h"
#include "ops/base/combine.h"
#include "ops/core/elementwise.h"
#include "ops/index/ranks.h"
#include "ops/linalg/matmul.h"
#include "ops/linalg/products.h"
#include "ops/reduce/reduce.h"
#include "ops/shape/movement.h"

namespace jute::jittor_rules {
namespace {

Var widened(const Var& x) { return jute::cast(x, accumulator_type(x.dtype())); }
Var comparable(const Var& x) { return is_integer(x.dtype()) ? x : widened(x); }

/// Casts a factor, so that its product with `other` has at least 32 bits if it is an integer.
Var factor(const Var& x, const Var& other) {
  const Dtype dtype = promote(x.dtype(), other.dtype());
  return is_inexact(dtype) || size_of(dtype) >= 4 ? x : jute::cast(x, Dtype::int32);
}

/// Casts a scalar that is added to the product of a and b to the dtype of that sum.
Var addend(const TaggedVar& x, const Var& a, const Var& b) {
  if (!x.defined() || !x.is_scalar || size_of(x.dtype()) >= 8 || mixed_precision() != 0) return x;
  return jute::cast(x, promote_weak(promote(factor(a, b).dtype(), b.dtype()), x.dtype()));
}

Var wide_linear(const Var& x, const Var& weight, const Var& bias) {
  return jute::linear(factor(x, weight), weight, bias);
}

Var wide_addmm(const Var& c, const Var& a, const Var& b, Scalar beta, Scalar alpha) {
  const bool is_dot = a.rank() == 1 && b.rank() == 1 && c.shape() == Shape{1};
  return jute::addmm(is_dot ? reshape(c, {}) : c, factor(a, b), b, beta, alpha);
}

}  // namespace

Var for_reduction(const Var& x, std::string_view op) {
  const std::optional<NamedCombine> named = combine_named(op);
  if (!named || named->logical) return x;
  if (named->combine == Combine::add) return for_scan(x);
  return named->combine == Combine::multiply ? widened(x) : comparable(x);
}

Var for_scan(const Var& x) { return is_float(x.dtype()) ? x : widened(x); }

Var sum(const Var& x, const Dims& dims, KeepDims keep) {
  return size_of(x.dtype()) >= 4 ? jute::sum(x, dims, keep) : jute::sum(for_scan(x), dims, keep);
}
Var prod(const Var& x, const Dims& dims, KeepDims keep) { return jute::prod(widened(x), dims, keep); }
Var max(const Var& x, const Dims& dims, KeepDims keep) { return jute::max(comparable(x), dims, keep); }
Var min(const Var& x, const Dims& dims, KeepDims keep) { return jute::min(comparable(x), dims, keep); }

Var reduce(const Var& x, std::string_view op, const Dims& dims, KeepDims keep) {
  const Var result = jute::reduce(for_reduction(x, op), op, dims, keep);
  return result.dtype() == Dtype::boolean ? widened(result) : result;
}

Var matmul(const Var& a, const Var& b) { return jute::matmul(factor(a, b), b); }
Var matmul_transpose(const Var& a, const Var& b) { return jute::matmul_transpose(factor(a, b), b); }
Var bmm(const Var& a, const Var& b) { return jute::bmm(factor(a, b), b); }

Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims) {
  return jute::tensordot(factor(a, b), b, a_dims, b_dims);
}

TaggedVar bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias) {
  Var result = jute::bilinear(a, factor(b, weight), weight, bias);
  return bias.defined() ? TaggedVar(std::move(result)) : scalar_if_single(std::move(result));
}

Var linear(const Var& x, const Var& weight, const TaggedVar& bias) {
  return mixed_product(wide_linear, x, weight, addend(bias, x, weight));
}

Var addmm(const TaggedVar& c, const Var& a, const Var& b, Scalar beta, Scalar alpha) {
  return mixed_product(wide_addmm, addend(c, a, b), a, b, beta, alpha);
}

Var outer(const Var& a, const TaggedVar& b) { return call_yielding(jute::outer, TaggedVar(a), b); }

TaggedVar broadcast(const TaggedVar& x, const Shape& shape, const Dims& dims) {
  Var result = jute::broadcast(x, shape, dims);
  const bool is_scalar = x.is_scalar && result.numel() == 1;
  return {std::move(result), is_scalar};
}

Var roll(const Var& x, const Dims& shifts, const Dims& dims) {
  Dims axes = dims;
  for (int axis = 0; dims.empty() && axis < shifts.size(); ++axis) axes.push_back(axis);
  return jute::roll(x, shifts, axes);
}

Var in_top_k(const Var& scores, const Var& targets, std::int64_t k) {
  return jute::in_top_k(scores, scores.rank() == 1 && targets.shape() == Shape{1} ? reshape(targets, {}) : targets, k);
}

}  // namespace jute::jittor_rules
