/// What ops/linalg/factorize.h computes on the host. Tensors are float32 or float64, all alike and none empty. They
/// have one batch axis, and a complex one has a last axis of 2. A routine throws ValueError for a matrix that has no
/// answer.
#pragma once

#include <span>

#include "runtime/graph/opaque.h"

namespace jute::linalg::routines {

using Tensors = std::span<const Tensor>;
using Routine = void (*)(Tensors inputs, Tensors outputs);

/// (a) gives the inverse, and (a, b) the solution.
void solve(Tensors inputs, Tensors outputs);
/// (a) gives the determinant, its sign and the log of its magnitude.
void determinant(Tensors inputs, Tensors outputs);
/// (a) gives the determinant's gradient, which a singular matrix has too.
void cofactors(Tensors inputs, Tensors outputs);
void cholesky(Tensors inputs, Tensors outputs);
/// (a), real or complex, gives q and r.
void qr(Tensors inputs, Tensors outputs);

/// The routines whose vectors have an arbitrary sign or phase. They start as Eigen's. The Python module puts NumPy's in
/// their place, because programs that come from Jittor or PyTorch depend on the choices that LAPACK makes.
struct Spectral {
  /// (a), real or complex, gives u, s and vh.
  Routine svd;
  /// (a) gives the values and the vectors.
  Routine eigh;
  /// (a), real or complex, gives complex values and vectors.
  Routine eig;
};
Spectral& spectral();

}  // namespace jute::linalg::routines
