/// The steps of solving a linear system, as LAPACK takes them, for a front end that derives gradients itself. They run
/// on the host, take real matrices [batch..., rows, columns] of 32 or 64 bits, and give stopped results.
///
/// Unlike those of factorize.h, they raise nothing for a matrix that has no answer. A `status` has the batch's shape.
#pragma once

#include <cstdint>

#include "ops/base/operand.h"

namespace jute::linalg {

struct Lu {
  /// U, and below it L without its diagonal of ones.
  Var factors;
  /// Step k exchanged row k with row pivots[k] - 1.
  Var pivots;
  /// 0, or the place of the first 0 on U's diagonal, counted from 1.
  Var status;
};
Lu lu_factor(const Var& a);

/// Returns, for each of the `rows` of L U, the row of the matrix that it stands for. A pivot out of range raises
/// ValueError at the next wait.
Var row_order(const Var& pivots, std::int64_t rows);

/// Returns x such that a x = b, or if `transposed` aᵀ x = b, given a's factors and pivots. The batches broadcast.
Var lu_solve(const Var& factors, const Var& pivots, const Var& b, bool transposed);

/// Returns x such that a x = b. It reads one triangle of `a`, and with `unit` takes the diagonal as ones.
Var solve_triangular(const Var& a, const Var& b, bool upper, bool unit);

struct Cholesky {
  Var lower;
  /// 0, or the size of the first leading block that is not positive definite.
  Var status;
};
/// It reads only the lower triangle.
Cholesky try_cholesky(const Var& a);

}  // namespace jute::linalg
