/// Which dtype a result has. These are Jittor's rules, with NumPy's for unsigned integers.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// The result is a float if either dtype is, and is as wide as the wider of them, even if that one is an integer.
Dtype promote(Dtype a, Dtype b);

/// The same, but a number or a Var that `is_scalar` is "weak": it leaves the width to the other operand. A weak operand
/// can still turn a bool into an integer or an integer into a float, of at least 32 bits. A 64-bit Var is never weak.
Dtype promote(const Operand& a, const Operand& b);

/// The result dtype of a function such as `sqrt`. A float stays, a 64-bit integer gives float64, and all else float32.
constexpr Dtype float_type(Dtype dtype) {
  if (is_float(dtype)) return dtype;
  return size_of(dtype) == 8 ? Dtype::float64 : Dtype::float32;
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

/// The dtype that a composed float function is computed in: at least float32, so that a 16-bit result is rounded once.
constexpr Dtype working_type(Dtype dtype) { return accumulator_type(float_type(dtype)); }

/// The dtype for indices up to `extent`: int32 if it suffices, else int64.
constexpr Dtype index_type(std::int64_t extent) { return extent <= INT32_MAX ? Dtype::int32 : Dtype::int64; }

/// The bits of `mixed_precision()`.
enum MixedPrecision : std::uint8_t {
  kPreferFloat32 = 1,
  /// float16, or bfloat16 if an operand is bfloat16.
  kPreferHalf = 2,
  kReductionsToo = 4,
  kExponentialsToo = 8,
  kCreationToo = 16,
};

/// The process-wide setting, which Jittor calls `amp_reg`. Only the bindings apply it, through `mixed_type`.
inline int& mixed_precision() {
  static constinit int bits = 0;
  return bits;
}

/// How mixed precision classes an operator. `exact` ones, such as `abs`, never round and are left alone.
enum class Work : std::uint8_t { exact, arithmetic, reduction, exponential, creation };

/// Returns the dtype that `mixed_precision()` gives a result whose dtype would otherwise be `usual`. `floats` is what
/// the float operands promote to. If an operand is a number (`has_scalar`), the kPrefer bits do not apply.
Dtype mixed_type(Work work, Dtype usual, Dtype floats, bool has_scalar);

}  // namespace jute
