/// Which dtype a result has. These are Jittor's rules, with NumPy's for unsigned integers.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// Float if either is, and as wide as the wider, even if that is an integer.
Dtype promote(Dtype a, Dtype b);

/// As above, but a number, or a Var that `is_scalar`, leaves the width to the other operand. It can still make a bool
/// an integer or an integer a float, of at least 32 bits. A 64-bit Var is narrowed by nothing.
Dtype promote(const Operand& a, const Operand& b);

/// A float stays as it is. A 64-bit integer gives float64, and all else float32.
constexpr Dtype float_type(Dtype dtype) {
  if (is_float(dtype)) return dtype;
  return size_of(dtype) == 8 ? Dtype::float64 : Dtype::float32;
}

/// The signed integer of `bytes`, or int64 if there is none so wide.
constexpr Dtype signed_type(int bytes) {
  if (bytes <= 2) return bytes == 1 ? Dtype::int8 : Dtype::int16;
  return bytes == 4 ? Dtype::int32 : Dtype::int64;
}

/// What sums are taken in: at least 32 bits.
constexpr Dtype accumulator_type(Dtype dtype) {
  if (size_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? Dtype::float32 : Dtype::int32;
}

/// What a composed function of floats is computed in, so that a 16-bit result is rounded once.
constexpr Dtype working_type(Dtype dtype) { return accumulator_type(float_type(dtype)); }

/// int32, unless it cannot count to `extent`.
constexpr Dtype index_type(std::int64_t extent) { return extent <= INT32_MAX ? Dtype::int32 : Dtype::int64; }

/// The bits of `mixed_precision()`.
enum MixedPrecision : std::uint8_t {
  kPreferFloat32 = 1,
  /// float16, or bfloat16 if an operand is.
  kPreferHalf = 2,
  kReductionsToo = 4,
  kExponentialsToo = 8,
  kCreationToo = 16,
};

/// The process's setting, which Jittor calls `amp_reg`. Only `mixed_type` reads it.
inline int& mixed_precision() {
  static constinit int bits = 0;
  return bits;
}

/// What an operator does, as far as mixed precision cares. Exact work has no rounding to save on.
enum class Work : std::uint8_t { exact, arithmetic, reduction, exponential, creation };

/// The dtype that `mixed_precision()` asks for, of a result that is `usual` without it. `floats` is what the float
/// operands promote to. With a number among the operands, no dtype is preferred.
Dtype mixed_type(Work work, Dtype usual, Dtype floats, bool has_scalar);

}  // namespace jute
