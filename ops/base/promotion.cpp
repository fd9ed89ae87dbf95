#include "ops/base/promotion.h"

#include <algorithm>

namespace jute {
namespace {

/// Returns the dtype of an operation between a Var of dtype `strong` and a weak operand.
Dtype promote_weak(Dtype strong, Dtype weak) {
  if (is_float(weak)) return float_type(strong);
  return strong == Dtype::boolean && weak != Dtype::boolean ? Dtype::int32 : strong;
}

/// Whether x promotes like a number, and so leaves the width to the other operand.
bool is_weak(const Var& x) { return x.is_scalar() && size_of(x.dtype()) < 8; }

}  // namespace

Dtype promote(Dtype a, Dtype b) {
  if (a == b) return a;
  const int width = std::max(size_of(a), size_of(b));
  if (is_float(a) || is_float(b)) {
    if (width == 2) return a == Dtype::bfloat16 || b == Dtype::bfloat16 ? Dtype::bfloat16 : Dtype::float16;
    return width == 8 ? Dtype::float64 : Dtype::float32;
  }
  if (a == Dtype::boolean || b == Dtype::boolean) return a == Dtype::boolean ? b : a;
  if (is_signed(a) == is_signed(b)) return size_of(a) == width ? a : b;
  return signed_type(std::max(width, 2 * size_of(is_signed(a) ? b : a)));
}

Dtype promote(const Operand& a, const Operand& b) {
  if (a.is_number() && b.is_number()) {
    return promote_weak(promote_weak(Dtype::boolean, a.number().dtype()), b.number().dtype());
  }
  if (a.is_number()) return promote_weak(b.var().dtype(), a.number().dtype());
  if (b.is_number()) return promote_weak(a.var().dtype(), b.number().dtype());
  const Dtype left = a.var().dtype(), right = b.var().dtype();
  if (left == right) return left;
  if (is_weak(a.var()) && !b.var().is_scalar()) return promote_weak(right, left);
  if (is_weak(b.var()) && !a.var().is_scalar()) return promote_weak(left, right);
  return promote(left, right);
}

Dtype mixed_type(Work work, Dtype usual, Dtype floats, bool has_scalar) {
  const int bits = mixed_precision();
  if (bits == 0 || !is_float(usual)) return usual;
  const bool obeys = work == Work::arithmetic || (work == Work::reduction && (bits & kReductionsToo) != 0) ||
                     (work == Work::exponential && (bits & kExponentialsToo) != 0) ||
                     (work == Work::creation && (bits & kCreationToo) != 0);
  if (!obeys) return usual;
  if (!has_scalar && (bits & kPreferFloat32) != 0) return Dtype::float32;
  if (!has_scalar && (bits & kPreferHalf) != 0) return floats == Dtype::bfloat16 ? floats : Dtype::float16;
  // Reductions and exponentials usually widen 16 bits.
  return work != Work::arithmetic && is_half(floats) ? floats : usual;
}

}  // namespace jute
