/// The natural logarithm.
#pragma once

#include "codegen_templates/cpu/call.h"
#include "codegen_templates/cpu/polynomial.h"

namespace jute::kernel {

JUTE_INLINE F32 log(F32 x) {
  // A denormal is its bits, read as an integer, times 2^-149.
  const Bool denormal = bit_cast<I32>(x) < 0x00800000;
  const I32 bits = denormal ? bit_cast<I32>(__builtin_convertvector(bit_cast<I32>(x), F32)) : bit_cast<I32>(x);
  // x = 2^n * (1 + f), with 1 + f between sqrt(1/2) and sqrt(2).
  constexpr i32 kRootHalf = 0x3F3504F3;
  const I32 offset = bits - kRootHalf;
  const F32 n = __builtin_convertvector((offset >> 23) + (denormal & -149), F32);
  const F32 f = bit_cast<F32>((offset & 0x007FFFFF) + kRootHalf) - 1.0F;
  const F32 curve = polynomial(f, -0.499999911F, 0.333339483F, -0.250017881F, 0.199621603F, -0.165699214F, 0.149165988F,
                               -0.143107966F, 0.0874234959F);
  const F32 finite = fma(n, F32(kLn2), fma(f * f, curve, f));
  const Bool usual = bit_cast<U32>(x) - 1U < 0x7F7FFFFFU;
  const F32 infinity_or_nan = bit_cast<F32>(bit_cast<I32>(x) | (bit_cast<I32>(x) >> 31));
  return usual ? finite : (x == 0.0F ? F32(-__builtin_inff()) : infinity_or_nan);
}

extern "C" UnaryRoutine<f64> jute_log_f64;

JUTE_INLINE F64 log(F64 x) {
  constexpr u64 kRootHalf = 0x3FE6A09E667F3BCD, kOne = 0x3FF0000000000000, kFraction = 0x000FFFFFFFFFFFFF;
  const U64 offset = bit_cast<U64>(x) + (kOne - kRootHalf);
  const F64 n = bit_cast<F64>((offset >> 52) | 0x4330000000000000) - (0x1p52 + 1023);
  const F64 f = bit_cast<F64>((offset & kFraction) + kRootHalf) - 1.0;
  // log(1 + f) is 2 atanh(s). It is written as f less small terms, so that their errors are small too.
  const F64 s = f / (f + 2.0), z = s * s, half_square = 0.5 * f * f;
  const F64 series =
      z * polynomial(z, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9, 2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19, 2.0 / 21);
  const F64 result = fma(n, F64(kLn2High), f - (half_square - fma(s, half_square + series, n * kLn2Low)));
  return or_library(__builtin_convertvector(x >= 0x1p-1022 && x < 0x1p1023, Bool), result, jute_log_f64, x);
}

}  // namespace jute::kernel
