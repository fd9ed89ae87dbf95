/// The host functions behind ops/linalg/factorize.h.
///
/// A routine's tensors are all float32 or all float64, and none is empty. They have one batch axis, and a complex
/// tensor has a last axis of 2. A routine throws ValueError for a matrix that has no answer.
#pragma once

#include <span>

#include "runtime/device/tensor.h"

namespace jute::linalg::routines {

using Tensors = std::span<const Tensor>;
using Routine = void (*)(Tensors inputs, Tensors outputs);

// By Eigen, in factorize_routines.cpp.

/// (a) gives the inverse, and (a, b) the solution.
void solve(Tensors inputs, Tensors outputs);
/// (a) gives the determinant, its sign and the log of its magnitude.
void determinant(Tensors inputs, Tensors outputs);
/// (a) gives the determinant's gradient, which a singular matrix has too.
void cofactors(Tensors inputs, Tensors outputs);
/// (a) gives the lower triangular factor.
void cholesky(Tensors inputs, Tensors outputs);
/// (a), real or complex, gives q and r.
void qr(Tensors inputs, Tensors outputs);

// By LAPACK, in factorize_spectral.cpp.

/// (a), real or complex, gives u, s and vh.
void svd(Tensors inputs, Tensors outputs);
/// (a), of which only the lower triangle is read, gives the eigenvalues and the eigenvectors.
void eigh(Tensors inputs, Tensors outputs);
/// (a), real or complex, gives complex eigenvalues and eigenvectors.
void eig(Tensors inputs, Tensors outputs);

}  // namespace jute::linalg::routines
