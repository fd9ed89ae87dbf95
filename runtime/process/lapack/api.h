/// What libjute_lapack.so offers. That library holds OpenBLAS with its symbols hidden, so they cannot clash with those
/// of NumPy's or PyTorch's BLAS.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>

namespace jute::lapack {

/// OpenBLAS is built with 64-bit integers. With 32 bits, the workspace of a large matrix could not be counted.
using Int = std::int64_t;
using Complex = std::complex<double>;

// These are LAPACK's Fortran signatures. Each std::size_t at the end is the length of one of the string arguments.
using Dgesdd = void(const char* jobz, const Int* m, const Int* n, double* a, const Int* lda, double* s, double* u,
                    const Int* ldu, double* vt, const Int* ldvt, double* work, const Int* lwork, Int* iwork, Int* info,
                    std::size_t);
using Zgesdd = void(const char* jobz, const Int* m, const Int* n, Complex* a, const Int* lda, double* s, Complex* u,
                    const Int* ldu, Complex* vt, const Int* ldvt, Complex* work, const Int* lwork, double* rwork,
                    Int* iwork, Int* info, std::size_t);
using Dsyevd = void(const char* jobz, const char* uplo, const Int* n, double* a, const Int* lda, double* w,
                    double* work, const Int* lwork, Int* iwork, const Int* liwork, Int* info, std::size_t, std::size_t);
using Zgeev = void(const char* jobvl, const char* jobvr, const Int* n, Complex* a, const Int* lda, Complex* w,
                   Complex* vl, const Int* ldvl, Complex* vr, const Int* ldvr, Complex* work, const Int* lwork,
                   double* rwork, Int* info, std::size_t, std::size_t);
template <class Real>
using Getrf = void(const Int* m, const Int* n, Real* a, const Int* lda, Int* ipiv, Int* info);
template <class Real>
using Potrf = void(const char* uplo, const Int* n, Real* a, const Int* lda, Int* info, std::size_t);
template <class Real>
using Trsm = void(const char* side, const char* uplo, const char* transa, const char* diag, const Int* m, const Int* n,
                  const Real* alpha, const Real* a, const Int* lda, Real* b, const Int* ldb, std::size_t, std::size_t,
                  std::size_t, std::size_t);

/// The routines that come in both precisions.
template <class Real>
struct Triangular {
  Getrf<Real>* getrf;
  Potrf<Real>* potrf;
  Trsm<Real>* trsm;
};

struct Api {
  Dgesdd* dgesdd;
  Zgesdd* zgesdd;
  Dsyevd* dsyevd;
  Zgeev* zgeev;
  Triangular<float> float32;
  Triangular<double> float64;
  void (*set_thread_count)(int count);
};

/// The one symbol that the library exports, which is an Api.
inline constexpr const char* kApiSymbol = "jute_lapack_api";

}  // namespace jute::lapack
