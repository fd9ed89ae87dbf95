/// Checks a value against the contract that operation.h states for its Kind.
#pragma once

#include "jit/ir/program.h"

namespace jute {

/// Whether the operands, dtype and shape of `value` are as its Kind says. Its operands must be values of `program`.
bool keeps_its_contract(const Program& program, const Value& value);

}  // namespace jute
