/// jute's own declarations of what it uses of cuBLASLt 12 and 13. A test compares them with cublasLt.h.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/cuda/driver_api.h"

namespace jute::cuda::lt {

/// Rows of (our name, the header's name, value).
#define JUTE_CUBLAS_LT_CONSTANTS(X)                                   \
  X(kArchitectureMismatch, CUBLAS_STATUS_ARCH_MISMATCH, 8)            \
  X(kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                   \
  X(kFloat32, CUDA_R_32F, 0)                                          \
  X(kFloat64, CUDA_R_64F, 1)                                          \
  X(kFloat16, CUDA_R_16F, 2)                                          \
  X(kBfloat16, CUDA_R_16BF, 14)                                       \
  X(kInFloat32, CUBLAS_COMPUTE_32F, 68)                               \
  X(kInFloat64, CUBLAS_COMPUTE_64F, 70)                               \
  X(kInTf32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                        \
  X(kAsStored, CUBLAS_OP_N, 0)                                        \
  X(kTransposed, CUBLAS_OP_T, 1)                                      \
  X(kTransformOfA, CUBLASLT_MATMUL_DESC_TRANSA, 3)                    \
  X(kTransformOfB, CUBLASLT_MATMUL_DESC_TRANSB, 4)                    \
  X(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                      \
  X(kBiasAddress, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)               \
  X(kRelu, CUBLASLT_EPILOGUE_RELU, 2)                                 \
  X(kBias, CUBLASLT_EPILOGUE_BIAS, 4)                                 \
  X(kBiasThenRelu, CUBLASLT_EPILOGUE_RELU_BIAS, 6)                    \
  X(kBatches, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                  \
  X(kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)     \
  X(kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)      \
  X(kReductionSchemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, 3) \
  X(kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)     \
  X(kAlignmentOfB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)     \
  X(kAlignmentOfC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)     \
  X(kAlignmentOfD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)     \
  X(kReduceInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, 2)

#define JUTE_DEFINE(name, original, value) inline constexpr int name = value;
JUTE_CUBLAS_LT_CONSTANTS(JUTE_DEFINE)
#undef JUTE_DEFINE

/// Handles and descriptors of every kind.
using Object = void*;

/// cublasLtMatmulAlgo_t.
using Algorithm = std::array<std::uint64_t, 8>;

/// cublasLtMatmulHeuristicResult_t.
struct Advice {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

/// Rows of (our name, the library's symbol, parameters...). Each returns a status, and 0 is success.
#define JUTE_CUBLAS_LT(X)                                                                                         \
  X(get_property, cublasLtGetProperty, int, int*)                                                                 \
  X(create, cublasLtCreate, Object*)                                                                              \
  X(create_layout, cublasLtMatrixLayoutCreate, Object*, int, std::uint64_t, std::uint64_t, std::int64_t)          \
  X(set_layout, cublasLtMatrixLayoutSetAttribute, Object, int, const void*, std::size_t)                          \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, Object)                                                          \
  X(create_product, cublasLtMatmulDescCreate, Object*, int, int)                                                  \
  X(set_product, cublasLtMatmulDescSetAttribute, Object, int, const void*, std::size_t)                           \
  X(destroy_product, cublasLtMatmulDescDestroy, Object)                                                           \
  X(create_preference, cublasLtMatmulPreferenceCreate, Object*)                                                   \
  X(set_preference, cublasLtMatmulPreferenceSetAttribute, Object, int, const void*, std::size_t)                  \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, Object)                                                  \
  X(advise, cublasLtMatmulAlgoGetHeuristic, Object, Object, Object, Object, Object, Object, Object, int, Advice*, \
    int*)                                                                                                         \
  X(multiply, cublasLtMatmul, Object, Object, const void*, const void*, Object, const void*, Object, const void*, \
    const void*, Object, void*, Object, const Algorithm*, void*, std::size_t, Stream)

}  // namespace jute::cuda::lt
