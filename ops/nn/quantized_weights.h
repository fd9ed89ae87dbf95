/// Weights as small integers, of which each group of neighbours shares a scale. These are GGUF's Q8_0 and Q4_0.
#pragma once

#include <cstdint>

#include "ops/base/operand.h"

namespace jute {

struct QuantizedGroups {
  /// For 8 bits, int8 [..., groups, group size]. For 4 bits, uint8 [..., groups, group size / 2]: the low 4 bits hold
  /// a group's first half and the high 4 its second, each plus 8.
  Var codes;
  /// [..., groups, 1].
  Var scales;
};

/// Rounds each group of `group_size` along the last axis to multiples of a bfloat16 scale. `bits` is 8 or 4. A group
/// with an infinity or a NaN gets a scale of NaN.
QuantizedGroups quantize_groups(const Var& weight, int bits, std::int64_t group_size);

/// Returns the weights, in float32. On the CPU, a matmul by a matrix of them reads the codes themselves.
Var dequantize_groups(const Var& codes, const Var& scales);

/// x [..., in] times the weights [out, in] of `codes` and `scales`, plus `bias` if there is one. The result is float32.
/// A CPU with integer dot products may round x to 8 bits in the weights' groups, as llama.cpp does.
Var quantized_linear(const Var& x, const Var& codes, const Var& scales, const Var& bias = {});

}  // namespace jute
