/// Lets a float32 matmul decode its right operand itself, so that a narrow weight is never widened in memory.
#pragma once

#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {

/// Finds each product whose right operand is a cast of bytes or 16-bit floats, perhaps less a zero point and times a
/// scale, and gives it the operands of that arithmetic instead. jit/ir/narrow_product.h lists them.
/// The weights that the matmul decodes have the same bits as those that were recorded.
[[nodiscard]] Simplified read_narrow(Simplified simplified);

}  // namespace jute::jit
