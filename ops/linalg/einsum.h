/// Einstein summation.
#pragma once

#include <span>
#include <string_view>

#include "runtime/graph/var.h"

namespace jute {

/// Sums of products in NumPy's notation: "bij,bjk->bik", with "..." for axes that broadcast. Without "->", the result
/// has the axes of "..." and then the letters that appear once, in alphabetical order.
///
/// Operands are contracted in pairs, the cheapest first, and a pair that is a matmul runs as one.
Var einsum(std::string_view equation, std::span<const Var> operands);

}  // namespace jute
