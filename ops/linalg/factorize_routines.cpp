// The LU, Cholesky and QR factorisations, by Eigen. Each takes seconds to compile for one element type.
#include "ops/linalg/factorize_routines.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>
#include <algorithm>
#include <limits>

#include "jit/ir/sizes.h"
#include "ops/core/opaque.h"
#include "ops/linalg/host_matrices.h"

namespace jute::linalg::routines {
namespace {

/// Threads share the columns of a large result in groups of this many.
constexpr std::int64_t kPanel = 128;

/// Whether computing in float32 saves time. A small matrix is as quick in float64, which is more accurate.
bool is_large_float32(const Tensor& matrices) { return matrices.dtype == Dtype::float32 && matrices.shape[2] > 64; }

/// Calls `use(solver, a, number)` for each matrix `a`. Threads share the batch, and each reuses one solver.
template <class Solver, class Number = typename Solver::Scalar>
void for_each_matrix(const Tensor& matrices, const auto& use) {
  const std::int64_t work = matrices.shape.stride(0) * matrices.shape[1];
  in_parallel(matrices.shape[0], work, [&](std::int64_t first, std::int64_t end) {
    Solver solver;
    Matrix<Number> a;
    for (std::int64_t number = first; number < end; ++number) {
      load(matrices, number, a);
      use(solver, a, number);
    }
  });
}

/// Replaces `x`, whose rows are already permuted, by the solution of L U y = x. `factors` holds both triangles. Threads
/// share the columns of a large `x`.
template <class Number>
void solve_in_place(const Matrix<Number>& factors, Matrix<Number>& x) {
  const std::int64_t size = factors.rows();
  if (size <= 8) {  // Setting up Eigen's blocks would take longer than this.
    for (Eigen::Index column = 0; column < x.cols(); ++column) {
      Number* v = x.col(column).data();
      for (std::int64_t k = 0; k < size; ++k) {
        for (std::int64_t row = k + 1; row < size; ++row) v[row] -= factors(row, k) * v[k];
      }
      for (std::int64_t k = size; k-- > 0;) {
        v[k] /= factors(k, k);
        for (std::int64_t row = 0; row < k; ++row) v[row] -= factors(row, k) * v[k];
      }
    }
    return;
  }
  in_parallel(ceil_div(x.cols(), kPanel), kPanel * size * size, [&](std::int64_t first, std::int64_t end) {
    auto panel = x.middleCols(first * kPanel, std::min(end * kPanel, x.cols()) - (first * kPanel));
    factors.template triangularView<Eigen::UnitLower>().solveInPlace(panel);
    factors.template triangularView<Eigen::Upper>().solveInPlace(panel);
  });
}

/// A solver, with memory for its solution that the next matrix of the batch reuses.
template <class Number>
struct Lu : Eigen::PartialPivLU<Matrix<Number>> {
  Matrix<Number> solution;
};

template <class Number>
void solve_as(Tensors inputs, Tensors outputs) {
  for_each_matrix<Lu<Number>>(inputs[0], [&](Lu<Number>& lu, Matrix<Number>& a, std::int64_t number) {
    lu.compute(a);
    if ((lu.matrixLU().diagonal().array() == 0).any()) refuse_matrix(inputs[0], number, "is singular");
    inputs.size() == 1 ? void(a.setIdentity()) : load(inputs[1], number, a);
    lu.solution = lu.permutationP() * a;
    solve_in_place(lu.matrixLU(), lu.solution);
    store(lu.solution, outputs[0], number);
  });
}

template <class Number>
void determinant_as(Tensors inputs, Tensors outputs) {
  for_each_matrix<Lu<Number>>(inputs[0], [&](Lu<Number>& lu, const Matrix<Number>& a, std::int64_t number) {
    const auto pivots = lu.compute(a).matrixLU().diagonal().array().template cast<double>();
    const double parity = lu.permutationP().determinant();
    const double results[] = {parity * pivots.prod(), (pivots == 0).any() ? 0 : parity * pivots.sign().prod(),
                              pivots.abs().log().sum()};
    for (int position = 0; position < 3; ++position) {
      with_item(outputs[position], number, [&](auto* element) { *element = results[position]; });
    }
  });
}

template <class Number>
void cholesky_as(Tensors inputs, Tensors outputs) {
  for_each_matrix<Eigen::LLT<Matrix<Number>>>(inputs[0], [&](auto& llt, Matrix<Number>& a, std::int64_t number) {
    if (llt.compute(a).info() != Eigen::Success) refuse_matrix(inputs[0], number, "is not positive definite");
    a = llt.matrixL();
    store(a, outputs[0], number);
  });
}

template <class Number>
void qr_as(Tensors inputs, Tensors outputs) {
  using Solver = Eigen::HouseholderQR<Matrix<Number>>;
  for_each_matrix<Solver>(inputs[0], [&](Solver& solver, Matrix<Number>& a, std::int64_t number) {
    const Eigen::Index inner = std::min(a.rows(), a.cols());
    solver.compute(a);
    a.setIdentity(a.rows(), inner);
    const std::int64_t panels = ceil_div(inner, kPanel);
    in_parallel(panels, kPanel * a.size(), [&](std::int64_t first, std::int64_t end) {
      for (std::int64_t start = first * kPanel; start < std::min(end * kPanel, inner); start += kPanel) {
        // Later reflections leave these columns of the identity alone.
        const std::int64_t stop = std::min(start + kPanel, inner);
        a.middleCols(start, stop - start).applyOnTheLeft(solver.householderQ().setLength(stop));
      }
    });
    store(a, outputs[0], number);
    a = solver.matrixQR().topRows(inner).template triangularView<Eigen::Upper>();
    store(a, outputs[1], number);
  });
}

}  // namespace

void solve(Tensors inputs, Tensors outputs) {
  (inputs[0].dtype == Dtype::float32 ? solve_as<float> : solve_as<double>)(inputs, outputs);
}

void determinant(Tensors inputs, Tensors outputs) {
  (is_large_float32(inputs[0]) ? determinant_as<float> : determinant_as<double>)(inputs, outputs);
}

void cofactors(Tensors inputs, Tensors outputs) {
  for_each_matrix<Lu<double>>(inputs[0], [&](Lu<double>& lu, Matrix<double>& a, std::int64_t number) {
    // Cofactors are continuous, so a pivot of 0 can be replaced by one the size of a rounding error.
    const double nudge = std::numeric_limits<double>::epsilon() * (a.isZero(0) ? 1e-30 : a.cwiseAbs().maxCoeff());
    a = lu.compute(a).matrixLU();
    a.diagonal() = (a.diagonal().array() == 0).select(nudge, a.diagonal());
    lu.solution = lu.permutationP();
    solve_in_place(a, lu.solution);
    lu.solution *= a.diagonal().prod() * static_cast<double>(lu.permutationP().determinant());
    store(lu.solution.transpose(), outputs[0], number);
  });
}

void cholesky(Tensors inputs, Tensors outputs) {
  (inputs[0].dtype == Dtype::float32 ? cholesky_as<float> : cholesky_as<double>)(inputs, outputs);
}

void qr(Tensors inputs, Tensors outputs) {
  if (is_complex(inputs[0])) return qr_as<Complex128>(inputs, outputs);
  (is_large_float32(inputs[0]) ? qr_as<float> : qr_as<double>)(inputs, outputs);
}

}  // namespace jute::linalg::routines
