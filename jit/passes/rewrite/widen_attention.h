/// Moves attention from 16-bit floats to float32, for a target whose kernels take nothing narrower.
#pragma once

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Casts each 16-bit operand of an attention or its gradient to float32, and the gradient's result back. An operand is
/// cast once for all its readers, and before it is broadcast, so that keys which all heads share are stored once.
[[nodiscard]] Simplified widen_attention(Simplified simplified);

}  // namespace jute::jit
