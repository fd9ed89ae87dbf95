/// How dtypes and primitives are spelled in CUDA source.
#pragma once

#include <string>
#include <vector>

#include "jit/backend/loop_builder.h"
#include "jit/ir/operation.h"

namespace jute::jit::cuda {

/// The type in memory, and the one that kernels compute with.
std::string element_type(Dtype dtype);
std::string value_type(Dtype dtype);

/// The value of an element that was read from memory.
Code decoded(Dtype dtype, Code element);

/// `prim` of `operands`, the last of which has `operand_dtype`, rounded to `dtype`.
Code apply_code(Prim prim, Dtype dtype, Dtype operand_dtype, std::vector<Code> operands);

Code combine_code(Combine combine, Dtype dtype, Code total, Code term);
/// The function object that does it.
Code combiner_code(Combine combine);
Code identity_code(Combine combine, Dtype dtype);

/// The address of `value`'s memory, plus `bytes`.
inline Argument address_of(ValueId value, Argument bytes = {}) {
  bytes.base = Argument::Base::value;
  bytes.id = value;
  return bytes;
}

}  // namespace jute::jit::cuda
