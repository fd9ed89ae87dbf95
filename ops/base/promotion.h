/// Which dtype a result has. The rules are the Array API standard's, with int32, float32 and complex64 as the defaults.
///
/// A result's dtype depends on the operands' dtypes alone, never on their shapes or values. A front end with other
/// rules, or with wider defaults, casts the operands before it calls an operator.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// The standard's table. It leaves some pairs open: a bool yields to any dtype, uint64 and a signed integer give int64,
/// and an integer and a float give a float as wide as the wider of them.
Dtype promote(Dtype a, Dtype b);

/// The dtype of an operator on a Var and a number. The number is "weak": only its kind counts. If that is higher than
/// the Var's, it turns a bool into int32, an integer into its `float_type`, and a real dtype into its `complex_type`.
Dtype promote_weak(Dtype var, Dtype number);

/// One of the two above, as the operands are Vars or numbers. Two numbers give a default dtype.
Dtype promote(const Operand& a, const Operand& b);

/// The result dtype of a function such as `sqrt`. A 64-bit integer gives float64, and a bool or any other float32.
constexpr Dtype float_type(Dtype dtype) {
  if (is_inexact(dtype)) return dtype;
  return size_of(dtype) == 8 ? Dtype::float64 : Dtype::float32;
}

/// The complex dtype whose parts hold `float_type(dtype)`.
constexpr Dtype complex_type(Dtype dtype) {
  return real_type(float_type(dtype)) == Dtype::float64 ? Dtype::complex128 : Dtype::complex64;
}

/// The signed integer of `bytes`, or int64 if there is none so wide.
constexpr Dtype signed_type(int bytes) {
  if (bytes <= 2) return bytes == 1 ? Dtype::int8 : Dtype::int16;
  return bytes == 4 ? Dtype::int32 : Dtype::int64;
}

/// The dtype that sums are accumulated in: at least 32 bits.
constexpr Dtype accumulator_type(Dtype dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? Dtype::float32 : Dtype::int32;
}

/// The result dtype of a sum or a product. Bools and narrow integers widen to 32 bits, and unsigned ones stay unsigned.
constexpr Dtype sum_type(Dtype dtype) {
  if (size_of(dtype) >= 4 || is_float(dtype)) return dtype;
  return is_unsigned(dtype) ? Dtype::uint32 : Dtype::int32;
}

/// The dtype that a composed function of real numbers is computed in: at least float32, so that a 16-bit result is
/// rounded once. A complex dtype throws TypeError, since such a function's formula does not hold for it.
Dtype working_type(Dtype dtype);

/// The dtype for indices up to `extent`: int32 if it suffices, else int64.
constexpr Dtype index_type(std::int64_t extent) { return extent <= INT32_MAX ? Dtype::int32 : Dtype::int64; }

}  // namespace jute
