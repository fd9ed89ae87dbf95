/// Measures of matrices [batch..., rows, columns], with PyTorch's meanings. `norm`, in ops/reduce/, is that of vectors.
#pragma once

#include <optional>
#include <string_view>
#include <variant>

#include "ops/base/operand.h"

namespace jute::linalg {

/// "fro" is the root of the sum of squares, and "nuc" the sum of the singular values. 2 is the largest singular value,
/// 1 the largest sum of a column's magnitudes, and infinity of a row's. Their negatives take the smallest.
using NormOrder = std::variant<std::string_view, double>;

/// `dims` are the axes of the rows and of the columns.
Var matrix_norm(const Var& a, NormOrder order = "fro", const Dims& dims = {-2, -1}, KeepDims keep = KeepDims::no);

/// The condition number: the norm of a times that of its inverse, or infinity if it has none. Only the orders 2 and -2
/// take a matrix that is not square.
Var cond(const Var& a, NormOrder order = 2.0);

/// Counts the singular values above both `atol` and `rtol` times the largest. Unless `atol` is positive, `rtol`
/// defaults to the dtype's epsilon times the longer side. If `hermitian`, only the lower triangle is read.
Var matrix_rank(const Var& a, double atol = 0, std::optional<double> rtol = {}, bool hermitian = false);

}  // namespace jute::linalg
