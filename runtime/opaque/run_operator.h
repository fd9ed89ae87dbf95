/// Runs an operator class as an opaque node.
#pragma once

#include <memory>
#include <vector>

#include "runtime/opaque/operator_instance.h"

namespace jute {

/// Runs `op` now, and returns its outputs, stopped and with the shapes that they were allocated with.
///
/// Nothing says which arguments an operator writes. So each is computed and lent to it: one that shares its memory with
/// another value first gets a copy of its own, and the others cost nothing. Waiting for a later sync would take a copy
/// of them all, and would make each depend on the operator.
std::vector<Var> run_operator(const std::shared_ptr<OperatorInstance>& op);

}  // namespace jute
