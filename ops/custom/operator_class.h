/// Operators that the user writes as C++ classes, with Jittor's conventions: see docs/custom-operators.md.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/opaque/operator_argument.h"
#include "runtime/opaque/operator_class.h"

namespace jute {

struct OperatorResults {
  std::vector<Var> outputs;
  /// Whether the operator gives a list even if it has one output.
  bool is_list;
};

/// Constructs the operator and runs it, which syncs. What it writes into a Var among `arguments` changes that Var, and
/// no other. The results have a gradient if the class has a `grad`, which calls other operators through `apply`.
OperatorResults call_operator(const std::shared_ptr<OperatorClass>& definition,
                              std::span<const OperatorArgument> arguments, ApplyOperator apply);

}  // namespace jute
