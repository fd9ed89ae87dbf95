// The SVD and the eigensystems, by LAPACK. The sign or phase of their vectors is arbitrary, and programs that come from
// Jittor, NumPy or PyTorch depend on LAPACK's choice. So these call the routines that NumPy calls, and in float64 too.
#include <algorithm>
#include <complex>
#include <vector>

#include "ops/linalg/factorize_routines.h"
#include "ops/linalg/host_matrices.h"
#include "runtime/process/lapack.h"

namespace jute::linalg::routines {
namespace {

using lapack::Int;

/// Given as the size of a workspace, this makes a routine only write the size that it wants into the first element.
constexpr Int kAskSize = -1;

/// LAPACK's iterations may never end on an infinity.
void require_finite(const auto& a, const Tensor& matrices, std::int64_t number) {
  if (!a.allFinite()) refuse_matrix(matrices, number, "holds an infinity or NaN");
}

void require_convergence(Int info, const Tensor& matrices, std::int64_t number) {
  if (info != 0) refuse_matrix(matrices, number, "did not converge; is it finite?");
}

template <class Number>
void svd_as(const Tensor& matrices, Tensors outputs) {
  constexpr bool kIsComplex = Eigen::NumTraits<Number>::IsComplex;
  const lapack::Session lapack;
  const Int m = matrices.shape[1], n = matrices.shape[2], inner = std::min(m, n);
  Matrix<Number> a(m, n), u(m, inner), vh(inner, n), work(1, 1);
  Matrix<double> s(inner, 1);
  // LAPACK's manual gives the sizes of these two.
  Matrix<double> real_work(kIsComplex ? inner : 0, std::max((5 * inner) + 7, (2 * (m + n)) + 1));
  std::vector<Int> integer_work(8 * inner);
  const auto gesdd = [&](Int work_size) {
    Int info = 0;
    if constexpr (kIsComplex) {
      lapack->zgesdd("S", &m, &n, a.data(), &m, s.data(), u.data(), &m, vh.data(), &inner, work.data(), &work_size,
                     real_work.data(), integer_work.data(), &info, 1);
    } else {
      lapack->dgesdd("S", &m, &n, a.data(), &m, s.data(), u.data(), &m, vh.data(), &inner, work.data(), &work_size,
                     integer_work.data(), &info, 1);
    }
    return info;
  };
  gesdd(kAskSize);
  work.resize(static_cast<Int>(std::real(work(0))), 1);

  for (std::int64_t number = 0; number < matrices.shape[0]; ++number) {
    load(matrices, number, a);
    require_finite(a, matrices, number);
    require_convergence(gesdd(work.size()), matrices, number);
    store(u, outputs[0], number);
    store(s, outputs[1], number);
    store(vh, outputs[2], number);
  }
}

}  // namespace

void svd(Tensors inputs, Tensors outputs) {
  (is_complex(inputs[0]) ? svd_as<Complex128> : svd_as<double>)(inputs[0], outputs);
}

void eigh(Tensors inputs, Tensors outputs) {
  const lapack::Session lapack;
  const Tensor& matrices = inputs[0];
  const Int n = matrices.shape[1];
  Matrix<double> a(n, n), values(n, 1), work(1, 1);
  std::vector<Int> integer_work(1);
  const auto syevd = [&](Int work_size, Int integer_work_size) {
    Int info = 0;
    lapack->dsyevd("V", "L", &n, a.data(), &n, values.data(), work.data(), &work_size, integer_work.data(),
                   &integer_work_size, &info, 1, 1);
    return info;
  };
  syevd(kAskSize, kAskSize);
  work.resize(static_cast<Int>(work(0)), 1);
  integer_work.resize(integer_work[0]);

  for (std::int64_t number = 0; number < matrices.shape[0]; ++number) {
    load(matrices, number, a);
    require_convergence(syevd(work.size(), std::ssize(integer_work)), matrices, number);
    store(values, outputs[0], number);
    store(a, outputs[1], number);  // The vectors have replaced the matrix.
  }
}

void eig(Tensors inputs, Tensors outputs) {
  const lapack::Session lapack;
  const Tensor& matrices = inputs[0];
  const Int n = matrices.shape[1];
  Matrix<Complex128> a(n, n), values(n, 1), vectors(n, n), work(1, 1);
  std::vector<double> real_work(2 * n);
  const auto geev = [&](Int work_size) {
    Int info = 0;
    lapack->zgeev("N", "V", &n, a.data(), &n, values.data(), nullptr, &n, vectors.data(), &n, work.data(), &work_size,
                  real_work.data(), &info, 1, 1);
    return info;
  };
  geev(kAskSize);
  work.resize(static_cast<Int>(work(0).real()), 1);

  for (std::int64_t number = 0; number < matrices.shape[0]; ++number) {
    load(matrices, number, a);
    require_finite(a, matrices, number);
    require_convergence(geev(work.size()), matrices, number);
    store(values, outputs[0], number);
    store(vectors, outputs[1], number);
  }
}

}  // namespace jute::linalg::routines
