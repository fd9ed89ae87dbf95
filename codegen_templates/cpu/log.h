/// The natural logarithm: inline for float32, and a library call for float64.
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

JUTE_UNARY_ROUTINE(log, f64)

}  // namespace jute::kernel
