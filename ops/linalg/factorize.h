/// Factorisations of matrices [batch..., rows, columns], with PyTorch's meanings and gradients. They are computed on
/// the host. A matrix that has no answer raises ValueError at the next wait. `det`, `slogdet`, `cholesky` and `eigh`
/// take only real matrices.
#pragma once

#include "ops/base/operand.h"

namespace jute::linalg {

Var inv(const Var& a);
/// Returns x such that a x = b. `b` holds vectors if it has one axis or a's shape without the last, and else matrices.
Var solve(const Var& a, const Var& b);
/// The Moore-Penrose inverse. Singular values that are only rounding errors count as 0.
Var pinv(const Var& a);

Var det(const Var& a);
struct Slogdet {
  Var sign, log_abs;
};
Slogdet slogdet(const Var& a);

/// The triangle L with a = L L^T, or with `upper` its transpose. It reads only that triangle of `a`.
Var cholesky(const Var& a, bool upper = false);

// The factorisations below are reduced: the inner size is the lesser of rows and columns. A real matrix has real
// factors, except in `eig`. The signs and phases of the vectors are LAPACK's.

struct Qr {
  Var q, r;
};
Qr qr(const Var& a);

/// a = u diag(s) vh, with s in descending order.
struct Svd {
  Var u, s, vh;
};
Svd svd(const Var& a);

/// The vectors are columns of length 1.
struct Eigensystem {
  Var values, vectors;
};
Eigensystem eig(const Var& a);
/// The eigensystem of the symmetric matrix that has a's lower triangle. The values are in ascending order.
Eigensystem eigh(const Var& a);

/// The values alone. Their gradients stay finite where some are equal. With `upper`, `eigvalsh` reads that triangle.
Var svdvals(const Var& a);
Var eigvalsh(const Var& a, bool upper = false);

/// The product of n copies of a, or of its inverse for a negative n.
Var matrix_power(const Var& a, int n);

}  // namespace jute::linalg
