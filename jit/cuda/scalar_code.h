/// The source text of dtypes and primitives in CUDA kernels.
#pragma once

#include <string>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/ir/operation.h"

namespace jute::jit::cuda {

/// The type in memory, and the one that kernels compute with.
std::string element_type(Dtype dtype);
std::string value_type(Dtype dtype);

/// Returns the code that converts an element read from memory to the type that kernels compute with.
Code decoded(Dtype dtype, Code element);

/// Returns the code of `prim` applied to `operands`, rounded to `dtype`. The last operand has `operand_dtype`.
Code apply_code(Prim prim, Dtype dtype, Dtype operand_dtype, std::vector<Code> operands);

/// Returns the code that combines `term` into `total`.
Code combine_code(Combine combine, Dtype dtype, Code total, Code term);
/// Returns the same operation as a function object.
Code combiner_code(Combine combine);
Code identity_code(Combine combine, Dtype dtype);

/// Returns the address of `value`'s memory, plus `bytes`.
inline Argument address_of(ValueId value, Argument bytes = {}) {
  bytes.base = Argument::Base::value;
  bytes.id = value;
  return bytes;
}

}  // namespace jute::jit::cuda
