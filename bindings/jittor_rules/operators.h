/// Jittor's forms of the other operators whose dtypes or arguments differ from those of ops/.
#pragma once

#include <string_view>

#include "bindings/jittor_rules/promotion.h"
#include "bindings/jittor_rules/tagged.h"

namespace jute::jittor_rules {

/// Casts the operand of a reduction or a scan, so that ops/ gives Jittor's dtype. `op` is one of `reduce`'s.
///
/// Sums and products of bools and narrow integers give int32, signed or not. Bools give int32 in an extreme or a
/// bitwise reduction too. 16-bit floats give float32, except in a sum or a mean.
Var for_reduction(const Var& x, std::string_view op);
Var for_scan(const Var& x);

Var sum(const Var& x, const Dims& dims, KeepDims keep);
Var prod(const Var& x, const Dims& dims, KeepDims keep);
Var max(const Var& x, const Dims& dims, KeepDims keep);
Var min(const Var& x, const Dims& dims, KeepDims keep);
/// Bools give int32, even by a logical operator.
Var reduce(const Var& x, std::string_view op, const Dims& dims, KeepDims keep);

/// Products of bools and narrow integers give int32.
Var matmul(const Var& a, const Var& b);
Var matmul_transpose(const Var& a, const Var& b);
Var bmm(const Var& a, const Var& b);
Var tensordot(const Var& a, const Var& b, const Dims& a_dims, const Dims& b_dims);
/// Without a bias, this ends in a sum, which may be a scalar.
TaggedVar bilinear(const Var& a, const Var& b, const Var& weight, const Var& bias);
/// These also apply mixed precision, and let a scalar addend yield to the product.
Var linear(const Var& x, const Var& weight, const TaggedVar& bias);
Var addmm(const TaggedVar& c, const Var& a, const Var& b, Scalar beta, Scalar alpha);

/// Only `b` yields if it is a scalar, since `a` is reshaped.
Var outer(const Var& a, const TaggedVar& b);
/// A scalar stays one while it has one element.
TaggedVar broadcast(const TaggedVar& x, const Shape& shape, const Dims& dims);
/// With no `dims`, shift k is along axis k.
Var roll(const Var& x, const Dims& shifts, const Dims& dims);
/// The target of a vector of scores has the shape [1].
Var in_top_k(const Var& scores, const Var& targets, std::int64_t k);

/// Calls a loss between two tensors, either of which may be a scalar that yields.
template <class... Parameters>
TaggedVar call_loss(Var (*op)(const Var&, const Var&, Parameters...), const TaggedVar& output, const TaggedVar& target,
                    std::type_identity_t<Parameters>... rest) {
  return scalar_if_reduced(
      call_yielding([&](const Var& a, const Var& b) { return op(a, b, rest...); }, output, target));
}

/// Wraps `op` so that it is called through `call_loss`.
template <class... Parameters>
auto loss(Var (*op)(const Var&, const Var&, Parameters...)) {
  return [op](const TaggedVar& output, const TaggedVar& target, Parameters... rest) {
    return call_loss(op, output, target, rest...);
  };
}

/// Wraps a loss whose target holds class numbers.
template <class... Parameters>
auto class_loss(Var (*op)(Parameters...)) {
  return [op](Parameters... arguments) { return scalar_if_reduced(op(arguments...)); };
}

}  // namespace jute::jittor_rules
