/// Indexing along one axis by a Var. Negative indices count from the end, and those out of range raise IndexError at
/// the next wait. Otherwise these are PyTorch's.
#pragma once

#include <string_view>

#include "ops/operand.h"

namespace jute {

Var gather(const Var& x, int dim, const Var& index);
/// `op` is "void", which assigns, or add, multiply, maximum, minimum or a bitwise operator.
Var scatter(const Var& x, int dim, const Var& index, const Operand& source, std::string_view op = "void");
/// The axes of `index` take the place of `dim`.
Var index_select(const Var& x, int dim, const Var& index);
Var index_add(const Var& x, int dim, const Var& index, const Var& source);
/// The rows of `weight` that `index` names.
Var embedding(const Var& index, const Var& weight);

}  // namespace jute
