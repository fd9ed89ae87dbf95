/// The exponential.
#pragma once

#include "codegen_templates/cpu/polynomial.h"

namespace jute::kernel {

/// e^x = mantissa * 2^n, with the mantissa near 1.
struct Exponential {
  F32 mantissa;
  /// n + bias, in the low bits.
  U32 biased;
};

JUTE_INLINE Exponential split_exp(F32 x, f32 bias) {
  const F32 shifted = fma(x, F32(kLog2E), F32(kRounder + bias));
  const F32 n = shifted - (kRounder + bias);
  // ln 2 is split in two parts. The first has so few bits that its product with n is exact.
  const F32 r = fma(n, F32(-1.42860677e-6F), fma(n, F32(-0.693145752F), x));
  return {polynomial(r, 1.0F, 0.999999702F, 0.499991477F, 0.166676536F, 0.041898191F, 0.00828912668F),
          bit_cast<U32>(shifted)};
}

JUTE_INLINE F32 exp(F32 x) {
  // 2^n is applied as two factors, so that results reach from the denormals to infinity. At the lower bound the factors
  // are 0, so masked logits cause no slow underflow.
  const Exponential e = split_exp(at_least(at_most(x, 89.0F), -176.0F), 2 * 127.0F);
  const U32 half = e.biased >> 1;
  return e.mantissa * power_of_two(half) * power_of_two(e.biased - half);
}

JUTE_INLINE F64 exp(F64 x) {
  x = x > 710.0 ? F64(710.0) : x;
  x = x < -1400.0 ? F64(-1400.0) : x;
  const F64 shifted = fma(x, F64(1 / kWideLn2), F64(kWideRounder + (2 * 1023)));
  const F64 n = shifted - (kWideRounder + (2 * 1023));
  const F64 high = fma(n, F64(-kLn2High), x), low = n * -kLn2Low, r = high + low;
  const F64 curve = polynomial(r, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320,
                               1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800);
  const U64 biased = bit_cast<U64>(shifted), half = biased >> 1;
  return (1.0 + (high + fma(r * r, curve, low))) * bit_cast<F64>(half << 52) * bit_cast<F64>((biased - half) << 52);
}

}  // namespace jute::kernel
