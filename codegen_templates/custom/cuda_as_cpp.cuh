/// CUDA as plain C++, in which a launch is a call. Such code never runs: the optimiser only finds which tensors it may
/// write into (jit/custom/compiler.cpp). So a function here needs no body, unless it takes a pointer only to read.
#pragma once

#include "codegen_templates/custom/cuda.cuh"

#undef __global__
#undef __device__
#undef __host__
#undef __constant__
#undef __shared__
#define __global__
#define __device__
#define __host__
#define __constant__
// The optimiser sees one thread. These keep it from assuming that no other thread writes at a barrier.
#define __shared__ thread_local __attribute__((used))
#define __restrict__
#define __restrict
// Volatile, since they differ from one launch to the next.
extern const volatile uint3 threadIdx, blockIdx, blockDim, gridDim;
extern const int warpSize;

inline cudaError_t jute_copy(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t = nullptr) {
  __builtin_memcpy(to, from, bytes);
  return cudaSuccess;
}
#define cudaMemcpy jute_copy
#define cudaMemcpyAsync jute_copy

template <class T>
T __ldg(const T* address) {
  return *address;
}

#define JUTE_GIVES(Result, name) Result name(...);
#define JUTE_ATOMIC(name)           \
  template <class T, class... Rest> \
  T name(T* cell, Rest...);
#define JUTE_SHUFFLE(name) \
  template <class T>       \
  T name(unsigned lanes, T value, int lane, int width = 32);

// clang-format off
JUTE_ATOMIC(atomicAdd) JUTE_ATOMIC(atomicSub) JUTE_ATOMIC(atomicExch) JUTE_ATOMIC(atomicMin) JUTE_ATOMIC(atomicMax)
JUTE_ATOMIC(atomicInc) JUTE_ATOMIC(atomicDec) JUTE_ATOMIC(atomicCAS) JUTE_ATOMIC(atomicAnd) JUTE_ATOMIC(atomicOr)
JUTE_ATOMIC(atomicXor)
JUTE_SHUFFLE(__shfl_sync) JUTE_SHUFFLE(__shfl_up_sync) JUTE_SHUFFLE(__shfl_down_sync) JUTE_SHUFFLE(__shfl_xor_sync)
JUTE_GIVES(void, __syncthreads) JUTE_GIVES(void, __syncwarp) JUTE_GIVES(void, __threadfence)
JUTE_GIVES(void, __threadfence_block) JUTE_GIVES(void, __sincosf)
JUTE_GIVES(int, __syncthreads_count) JUTE_GIVES(int, __syncthreads_and) JUTE_GIVES(int, __syncthreads_or)
JUTE_GIVES(int, __all_sync) JUTE_GIVES(int, __any_sync) JUTE_GIVES(unsigned, __ballot_sync)
JUTE_GIVES(unsigned, __activemask) JUTE_GIVES(unsigned, __brev) JUTE_GIVES(unsigned, __umulhi)
JUTE_GIVES(int, __popc) JUTE_GIVES(int, __popcll) JUTE_GIVES(int, __clz) JUTE_GIVES(int, __clzll)
JUTE_GIVES(int, __ffs) JUTE_GIVES(int, __ffsll)
JUTE_GIVES(int, __float_as_int) JUTE_GIVES(unsigned, __float_as_uint) JUTE_GIVES(long long, __double_as_longlong)
JUTE_GIVES(float, __int_as_float) JUTE_GIVES(float, __uint_as_float) JUTE_GIVES(double, __longlong_as_double)
JUTE_GIVES(int, __float2int_rn) JUTE_GIVES(int, __float2int_rz) JUTE_GIVES(int, __float2int_rd)
JUTE_GIVES(float, __expf) JUTE_GIVES(float, __logf) JUTE_GIVES(float, __log2f) JUTE_GIVES(float, __powf)
JUTE_GIVES(float, __sinf) JUTE_GIVES(float, __cosf) JUTE_GIVES(float, __fdividef) JUTE_GIVES(float, __fmaf_rn)
JUTE_GIVES(float, __saturatef) JUTE_GIVES(double, rsqrt)
