/// What a caller passes to the constructor of an operator class.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "runtime/graph/var.h"

namespace jute {

struct OperatorArgument {
  using List = std::vector<OperatorArgument>;

  /// A bool is an integer, and a dtype is its name. The operator may write into a Var.
  std::variant<std::monostate, std::int64_t, double, std::string, Var*, List> value;
  /// Empty unless it is given by keyword. Those that are come last.
  std::string name = {};
};

/// Records the operator of some name, for the `grad` of an operator class. Returns its first result.
using ApplyOperator = std::function<Var(const std::string& name, std::span<const OperatorArgument> arguments)>;

}  // namespace jute
