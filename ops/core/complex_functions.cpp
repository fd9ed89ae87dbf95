/// The primitives of complex numbers, as formulas on their parts. The branch cuts are C's, and the sign of a zero
/// imaginary part chooses the side.
#include <limits>
#include <numbers>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/arithmetic.h"
#include "ops/core/complex_parts.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kHalfPi = std::numbers::pi / 2;

/// Returns an operand's parts, as floats of the dtype `parts`.
Parts parts_of(const Operand& operand, Dtype parts) {
  if (operand.is_number()) {
    const Scalar& number = operand.number();
    return {constant(number.real(), parts), is_complex(number.dtype()) ? constant(number.imag(), parts) : Var()};
  }
  const Var& z = operand.var();
  return {cast(real(z), parts), is_complex(z.dtype()) ? cast(imag(z), parts) : Var()};
}

Parts with_imag(Parts z) {
  if (!z.imag.defined()) z.imag = constant(0, z.real.dtype());
  return z;
}

Parts each(const Parts& z, const auto& linear) { return {linear(z.real), z.imag.defined() ? linear(z.imag) : Var()}; }

Parts operator-(const Parts& z) { return each(z, negative); }

Parts operator+(const Parts& a, const Parts& b) {
  if (a.imag.defined() && b.imag.defined()) return {a.real + b.real, a.imag + b.imag};
  return {a.real + b.real, a.imag.defined() ? a.imag : b.imag};
}

Parts operator-(const Parts& a, const Parts& b) {
  if (!b.imag.defined()) return {a.real - b.real, a.imag};
  return {a.real - b.real, a.imag.defined() ? a.imag - b.imag : -b.imag};
}

Parts product(const Parts& a, const Parts& b, Var (*times)(const Var&, const Var&)) {
  if (!b.imag.defined()) return each(a, [&](const Var& part) { return times(part, b.real); });
  if (!a.imag.defined()) return each(b, [&](const Var& part) { return times(a.real, part); });
  return {times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real)};
}

Parts operator*(const Parts& a, const Parts& b) {
  return product(a, b, [](const Var& x, const Var& y) { return x * y; });
}

Parts operator/(const Parts& a, const Parts& b) {
  if (!b.imag.defined()) return each(a, [&](const Var& part) { return part / b.real; });
  // Dividing both by the divisor's larger part keeps the squares from overflowing. It cancels, so it has no gradient.
  const Var larger = maximum(abs(b.real), abs(b.imag)).stopped();
  const Parts scale{where((larger > 0) & isfinite(larger), larger, 1)}, unit = b / scale;
  return (a / scale) * Parts{unit.real, -unit.imag} / Parts{sqr(unit.real) + sqr(unit.imag)};
}

Parts number(double value, const Parts& like) { return {constant(value, like.real.dtype())}; }
Parts times_i(const Parts& z) { return {-z.imag, z.real}; }
Parts over_i(const Parts& z) { return {z.imag, -z.real}; }
Var is_zero(const Parts& z) { return equal(z.real, 0) & equal(z.imag, 0); }

Parts chosen(const Var& condition, const Parts& yes, const Parts& no) {
  return {where(condition, yes.real, no.real), where(condition, with_imag(yes).imag, with_imag(no).imag)};
}

// Where a part is infinite or NaN, the functions below give what C's do.

/// size * factor, but 0 and not NaN where the factor is 0 and the size is not finite.
Var scaled(const Var& size, const Var& factor) {
  return where(equal(factor, 0) & ~isfinite(size), factor, size * factor);
}

/// -1 or 1, by the sign bit.
Var side_of(const Var& x) { return cast(where(bitcast(x, signed_type(size_of(x.dtype()))) < 0, -1, 1), x.dtype()); }

Var is_infinite(const Parts& z) { return isinf(z.real) | isinf(z.imag); }

/// Whether the real part is infinite, so that it decides a result's size even though the angle is not known.
Var outweighs_angle(const Parts& z) { return isinf(z.real) & ~isfinite(z.imag); }

Var imag_of_exp(const Parts& z) {
  return where(outweighs_angle(z) & (z.real < 0), 0, scaled(exp(z.real), sin(z.imag)));
}

Parts exp(const Parts& z) { return {exp(z.real) * where(outweighs_angle(z), 1, cos(z.imag)), imag_of_exp(z)}; }

Parts expm1(const Parts& z) {
  const Var angle = where(outweighs_angle(z), 0, z.imag);
  // Adding 0 turns -0 into the +0 that the Array API standard asks for.
  const Var real = expm1(z.real) * cos(angle) - 2 * sqr(sin(angle * 0.5)) + 0;
  return {where(isneginf(z.real), -1, real), imag_of_exp(z)};
}

Parts log(const Parts& z) { return {log(hypot(z.real, z.imag)), atan2(z.imag, z.real)}; }

Parts log1p(const Parts& z) {
  // Near 0, |1 + z|² - 1 keeps the digits that 1 + z loses. The branch that is not taken must stay finite.
  const Var is_small = (abs(z.real) < 0.5) & (abs(z.imag) < 0.5);
  const Var x = where(is_small, z.real, 0), y = where(is_small, z.imag, 0);
  const Parts plain = log(z + number(1, z));
  return {where(is_small, 0.5 * log1p(x * (x + 2) + sqr(y)), plain.real), plain.imag};
}

Parts sqrt(const Parts& z) {
  const Var side = side_of(z.imag);
  // The larger part of the root comes from a sum, and the smaller from it, so nothing cancels.
  const Var larger = sqrt(hypot(z.real, z.imag) * 0.5 + abs(z.real) * 0.5), smaller = div_no_nan(z.imag * 0.5, larger);
  return chosen(z.real < 0, {smaller * side, larger * side}, {larger, smaller});
}

Parts pow(const Parts& a, const Parts& b) {
  const Parts base = with_imag(a), exponent = with_imag(b);
  // 0 has no logarithm. Its powers are 1 for an exponent of 0, and 0 for one to the right of that.
  const Var is_known = is_zero(base) & ((exponent.real > 0) | is_zero(exponent));
  const Parts power = exp(b * log(chosen(is_known, number(1, a), base)));
  return chosen(is_known, {cast(is_zero(exponent), a.real.dtype())}, power);
}

Parts sinh(const Parts& z) {
  const Var keeps_real = outweighs_angle(z) | (equal(z.real, 0) & ~isfinite(z.imag));
  return {sinh(z.real) * where(keeps_real, 1, cos(z.imag)), scaled(cosh(z.real), sin(z.imag))};
}

Parts cosh(const Parts& z) {
  return {cosh(z.real) * where(outweighs_angle(z), 1, cos(z.imag)),
          where(equal(z.real, 0) & ~isfinite(z.imag), 0, scaled(sinh(z.real), sin(z.imag)))};
}

/// The addition formula, none of whose terms overflows.
Parts tanh(const Parts& z) {
  const Var along = tanh(z.real), across = tan(z.imag);
  const Parts usual = Parts{along, across} / Parts{number(1, z).real, along * across};
  return {where(isinf(z.real) | (equal(z.real, 0) & ~isfinite(z.imag)), along, usual.real),
          where(isinf(z.real) | (equal(z.imag, 0) & isnan(z.real)), side_of(z.imag) * 0, usual.imag)};
}

// The inverse functions follow Kahan, "Branch cuts for complex elementary functions" (1987).

Var is_zero_and_nan(const Parts& z) { return equal(z.real, 0) & isnan(z.imag); }

Parts asin(const Parts& z) {
  const Parts a = sqrt(number(1, z) - z), b = sqrt(number(1, z) + z);
  const Parts usual{where(is_zero_and_nan(z), z.real, atan2(z.real, a.real * b.real - a.imag * b.imag)),
                    asinh(a.real * b.imag - a.imag * b.real)};
  return chosen(is_infinite(z), {atan2(z.real, abs(z.imag)), side_of(z.imag) * kInfinity}, usual);
}

Parts acos(const Parts& z) {
  const Parts a = sqrt(number(1, z) - z), b = sqrt(number(1, z) + z);
  const Parts usual{where(is_zero_and_nan(z), kHalfPi, 2 * atan2(a.real, b.real)),
                    asinh(b.real * a.imag - b.imag * a.real)};
  return chosen(is_infinite(z), {atan2(abs(z.imag), z.real), side_of(z.imag) * -kInfinity}, usual);
}

Parts acosh(const Parts& z) {
  const Parts a = sqrt(z - number(1, z)), b = sqrt(z + number(1, z));
  const Parts usual{asinh(a.real * b.real + a.imag * b.imag),
                    where(is_zero_and_nan(z), kHalfPi, 2 * atan2(a.imag, b.real))};
  return chosen(is_infinite(z), {number(kInfinity, z).real, atan2(z.imag, z.real)}, usual);
}

Parts atanh(const Parts& z) {
  const Parts usual = (log1p(z) - log1p(-z)) * number(0.5, z);
  return {where(is_infinite(z) | is_zero_and_nan(z), side_of(z.real) * 0, usual.real),
          where(is_infinite(z) & ~isnan(z.imag), side_of(z.imag) * kHalfPi, usual.imag)};
}

[[noreturn]] void refuse_complex(std::string_view op, Prim prim, Dtype dtype) {
  refuse<TypeError>(op.empty() ? primitive(prim).name : op, "expected real numbers, not {}", name_of(dtype));
}

Parts function_of(Prim prim, const Parts& z) {
  switch (prim) {
    case Prim::negative: return -z;
    case Prim::sqrt: return sqrt(z);
    case Prim::exp: return exp(z);
    case Prim::expm1: return expm1(z);
    case Prim::log: return log(z);
    case Prim::log1p: return log1p(z);
    case Prim::log2: return log(z) * number(std::numbers::log2e, z);
    case Prim::log10: return log(z) * number(std::numbers::log10e, z);
    case Prim::sinh: return sinh(z);
    case Prim::cosh: return cosh(z);
    case Prim::tanh: return tanh(z);
    case Prim::sin: return over_i(sinh(times_i(z)));
    case Prim::cos: return cosh(times_i(z));
    case Prim::tan: return over_i(tanh(times_i(z)));
    case Prim::asin: return asin(z);
    case Prim::acos: return acos(z);
    case Prim::atan: return over_i(atanh(times_i(z)));
    case Prim::asinh: return over_i(asin(times_i(z)));
    case Prim::acosh: return acosh(z);
    case Prim::atanh: return atanh(z);
    default: refuse_complex({}, prim, complex_type(z.real.dtype()));
  }
}

Var complex_cast(const Var& z, Dtype dtype) {
  if (is_complex(dtype)) return joined(parts_of(z, real_type(dtype)));
  if (dtype == Dtype::boolean) return logical_or(real(z), imag(z));
  refuse<TypeError>("cast", "{} to {} would drop the imaginary part; take the real part or the absolute value first",
                    name_of(z.dtype()), name_of(dtype));
}

}  // namespace

Var complex_product(const Var& a, const Var& b, Var (*times)(const Var&, const Var&)) {
  const Dtype parts = real_type(promote(a.dtype(), b.dtype()));
  return joined(product(parts_of(a, parts), parts_of(b, parts), times));
}

Var complex_binary(std::string_view op, Prim prim, const Operand& a, const Operand& b, Dtype dtype) {
  const Parts x = parts_of(a, real_type(dtype)), y = parts_of(b, real_type(dtype));
  checked_broadcast(op, x.real.shape(), y.real.shape());
  switch (prim) {
    case Prim::add: return joined(x + y);
    case Prim::subtract: return joined(x - y);
    case Prim::multiply: return joined(x * y);
    case Prim::divide: return joined(x / y);
    case Prim::pow: return joined(pow(x, y));
    case Prim::equal: return equal(x.real, y.real) & equal(with_imag(x).imag, with_imag(y).imag);
    case Prim::not_equal: return not_equal(x.real, y.real) | not_equal(with_imag(x).imag, with_imag(y).imag);
    default: refuse_complex(op, prim, dtype);
  }
}

Var complex_elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands) {
  const GraphLock lock;
  const Var& last = *operands.back();
  if (prim == Prim::cast) return complex_cast(last, dtype);
  if (operands.size() == 2) return complex_binary(op, prim, *operands[0], last, last.dtype());
  const Parts z = parts_of(last, real_type(dtype));
  if (prim == Prim::select) return joined(chosen(*operands[0], parts_of(*operands[1], real_type(dtype)), z));
  return prim == Prim::abs ? hypot(z.real, z.imag) : joined(function_of(prim, z));
}

}  // namespace jute
