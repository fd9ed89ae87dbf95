#include "runtime/process/lapack/api.h"

namespace jute::lapack {

extern "C" {

Dgesdd dgesdd_;
Zgesdd zgesdd_;
Dsyevd dsyevd_;
Zgeev zgeev_;
Getrf<float> sgetrf_;
Getrf<double> dgetrf_;
Potrf<float> spotrf_;
Potrf<double> dpotrf_;
Trsm<float> strsm_;
Trsm<double> dtrsm_;
void openblas_set_num_threads(int count);

/// Replaces LAPACK's error handler, which prints to stdout when a routine meets a NaN. Callers read `info` instead.
void xerbla_(const char* /*routine*/, const Int* /*argument*/, std::size_t /*length*/) {}

[[gnu::visibility("default")]] extern const Api jute_lapack_api{dgesdd_,
                                                                zgesdd_,
                                                                dsyevd_,
                                                                zgeev_,
                                                                {sgetrf_, spotrf_, strsm_},
                                                                {dgetrf_, dpotrf_, dtrsm_},
                                                                openblas_set_num_threads};
}

}  // namespace jute::lapack
