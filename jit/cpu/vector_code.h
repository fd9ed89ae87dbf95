/// The source text of dtypes and primitives in CPU kernels. Every value is a vector, even one that is the same in all
/// lanes, so a value has the same bits wherever it is computed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/ir/operation.h"

namespace jute::jit {

/// The type of an element in memory, and of the vectors that it is computed in.
std::string_view element_type(Dtype dtype);
std::string vector_type(Dtype dtype);

/// Returns the code of `prim` applied to operands of `operand_dtype`, rounded to `dtype`.
Code apply_code(LoopBuilder& builder, Prim prim, Dtype dtype, Dtype operand_dtype, std::vector<Code> operands);

/// Returns the code that combines `term` into `total`.
Code combine_code(LoopBuilder& builder, Combine combine, Dtype dtype, Code total, Code term);
/// Returns the same operation as a lambda of two vectors.
Code combiner_code(LoopBuilder& builder, Combine combine, Dtype dtype);
Code identity_code(Combine combine, Dtype dtype);

}  // namespace jute::jit
