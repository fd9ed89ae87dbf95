/// The basic elementwise operators. Operands broadcast as in NumPy, and promote as ops/base/promotion.h says.
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// Floats are truncated towards zero. Complex numbers become only complex numbers or bools: use `real` or `abs`.
/// A cast to x's own dtype returns x itself; call `alias` for a separate handle.
Var cast(const Var& x, Dtype dtype);

Var negative(const Var& x);
Var abs(const Var& x);
Var sign(const Var& x);
Var sqr(const Var& x);
Var bitwise_not(const Var& x);
Var logical_not(const Var& x);

/// These keep the dtype. `round` rounds halves to even, and `round_half_away` away from zero, as C does.
Var floor(const Var& x);
Var ceil(const Var& x);
Var round(const Var& x);
Var round_half_away(const Var& x);
Var trunc(const Var& x);

/// These give x's `float_type`. All but `sigmoid`, `erf` and `erfinv` take complex numbers.
Var reciprocal(const Var& x);
Var sqrt(const Var& x);
Var rsqrt(const Var& x);
Var exp(const Var& x);
Var expm1(const Var& x);
Var log(const Var& x);
Var log1p(const Var& x);
Var log2(const Var& x);
Var log10(const Var& x);
Var sigmoid(const Var& x);
Var erf(const Var& x);
Var erfinv(const Var& x);
Var sin(const Var& x);
Var cos(const Var& x);
Var tan(const Var& x);
Var asin(const Var& x);
Var acos(const Var& x);
Var atan(const Var& x);
Var sinh(const Var& x);
Var cosh(const Var& x);
Var tanh(const Var& x);
Var asinh(const Var& x);
Var acosh(const Var& x);
Var atanh(const Var& x);

Var isnan(const Var& x);
Var isinf(const Var& x);
Var isposinf(const Var& x);
Var isneginf(const Var& x);
Var isfinite(const Var& x);

/// A number that fits neither the result's dtype nor int32 is an OverflowError, except in comparisons.
Var add(const Operand& a, const Operand& b);
Var subtract(const Operand& a, const Operand& b);
Var multiply(const Operand& a, const Operand& b);
Var divide(const Operand& a, const Operand& b);
/// Rounds down, and floats stay floats. An integer divided by 0 gives 0.
Var floor_divide(const Operand& a, const Operand& b);
/// The remainder has the divisor's sign, as in Python.
Var mod(const Operand& a, const Operand& b);
Var pow(const Operand& a, const Operand& b);
Var atan2(const Operand& a, const Operand& b);
/// NaN wins. A tie's gradient goes to `b`.
Var maximum(const Operand& a, const Operand& b);
Var minimum(const Operand& a, const Operand& b);
Var bitwise_and(const Operand& a, const Operand& b);
Var bitwise_or(const Operand& a, const Operand& b);
Var bitwise_xor(const Operand& a, const Operand& b);
Var left_shift(const Operand& a, const Operand& b);
Var right_shift(const Operand& a, const Operand& b);
Var logical_and(const Operand& a, const Operand& b);
Var logical_or(const Operand& a, const Operand& b);
Var logical_xor(const Operand& a, const Operand& b);
Var equal(const Operand& a, const Operand& b);
Var not_equal(const Operand& a, const Operand& b);
Var less(const Operand& a, const Operand& b);
Var less_equal(const Operand& a, const Operand& b);
Var greater(const Operand& a, const Operand& b);
Var greater_equal(const Operand& a, const Operand& b);

/// `yes` where `condition` is not 0, else `no`.
Var ternary(const Var& condition, const Operand& yes, const Operand& no);
inline Var where(const Var& condition, const Operand& yes, const Operand& no) { return ternary(condition, yes, no); }

/// `value` where `mask` is true, else x. The result has x's dtype.
Var masked_fill(const Var& x, const Var& mask, const Operand& value);
Var clamp(const Var& x, const std::optional<Operand>& low, const std::optional<Operand>& high);
/// A clamp whose gradient is 1 even outside the bounds. They are kept within the dtype's finite values.
Var safe_clip(const Var& x, Scalar low, Scalar high);

/// Apply any elementwise operator by its name, or an alias such as "arcsin". `unary` also takes a dtype's name.
Var unary(const Var& x, std::string_view name);
Var binary(const Operand& a, const Operand& b, std::string_view name);

inline Var operator-(const Var& x) { return negative(x); }
inline Var operator~(const Var& x) { return bitwise_not(x); }
inline Var operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Var operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Var operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Var operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Var operator%(const Operand& a, const Operand& b) { return mod(a, b); }
inline Var operator&(const Operand& a, const Operand& b) { return bitwise_and(a, b); }
inline Var operator|(const Operand& a, const Operand& b) { return bitwise_or(a, b); }
inline Var operator^(const Operand& a, const Operand& b) { return bitwise_xor(a, b); }
inline Var operator<(const Operand& a, const Operand& b) { return less(a, b); }
inline Var operator<=(const Operand& a, const Operand& b) { return less_equal(a, b); }
inline Var operator>(const Operand& a, const Operand& b) { return greater(a, b); }
inline Var operator>=(const Operand& a, const Operand& b) { return greater_equal(a, b); }

}  // namespace jute
