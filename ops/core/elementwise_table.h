/// The table of elementwise operators. `unary` and `binary` look names up in it, and a front end binds its rows.
#pragma once

#include <span>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

template <class Function>
struct ElementwiseOperator {
  const char* name;
  Function* function;
  /// The docstring, which calls the operands x and y. A row without one is not bound from the table.
  std::string_view doc = {};
  /// The docstring's example: its arguments, and how their result prints with four digits. A test runs it.
  std::string_view example_arguments = {}, example_result = {};
  /// A second name for `unary` or `binary`.
  std::string_view alias = {};

  bool has_name(std::string_view wanted) const { return wanted == name || (!alias.empty() && wanted == alias); }
};

using UnaryOperator = ElementwiseOperator<Var(const Var&)>;
using BinaryOperator = ElementwiseOperator<Var(const Operand&, const Operand&)>;

/// The rows are in unary.cpp and binary.cpp, beside the functions and their gradients.
std::span<const UnaryOperator> unary_operators();
std::span<const BinaryOperator> binary_operators();

}  // namespace jute
