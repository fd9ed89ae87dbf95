/// How much arithmetic a value takes. Counts are doubles, since they can exceed 64 bits.
#pragma once

#include <cstdint>

#include "jit/ir/program.h"

namespace jute::jit {

/// Returns the terms of each sum in a matmul, over all its pairs of operands (join_products.h).
std::int64_t depth_of(const Program& program, const Value& matmul);

/// Returns the multiply-adds of a matmul, a convolution or an attention, and 0 for any other value.
double multiply_add_count(const Program& program, const Value& value);

/// Returns the operations of `value` alone, without its operands'. A multiply-add counts as two, any other function as
/// one, and casting or moving elements as none.
double operation_count(const Program& program, const Value& value);

}  // namespace jute::jit
