/// The part of CUDA's runtime library that the user's host code may call, implemented on jute's device and its one
/// stream.
///
/// Clang turns `kernel<<<...>>>(...)` into calls of __cudaPushCallConfiguration, __cudaPopCallConfiguration and
/// cudaLaunchKernel, which is passed the kernel's number. A failure ends the user's code and is raised in Python, so
/// these functions only ever return cudaSuccess.
#pragma once

#include "codegen_templates/custom/host.h"

#define __CUDACC__ 1
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __constant__ __attribute__((constant))
#define __shared__ __attribute__((shared))
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define checkCudaErrors(...) static_cast<void>(__VA_ARGS__)
#define getLastCudaError(text)

#define JUTE_VECTORS(name, T)                                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                    \
  struct name##3 { T x, y, z; };                                        \
  struct alignas(sizeof(T) == 1 ? 4 : 16) name##4 { T x, y, z, w; };    \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }         \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
JUTE_VECTORS(uchar, unsigned char)
JUTE_VECTORS(int, int)
JUTE_VECTORS(uint, unsigned)
JUTE_VECTORS(float, float)
JUTE_VECTORS(double, double)

// With two template parameters these are less specialised than std::min and std::max, so "using namespace std" causes
// no ambiguity.
template <class A, class B>
constexpr auto min(const A& a, const B& b) -> decltype(a + b) {
  return b < a ? b : a;
}
template <class A, class B>
constexpr auto max(const A& a, const B& b) -> decltype(a + b) {
  return a < b ? b : a;
}
inline float rsqrtf(float x) { return 1 / sqrtf(x); }

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};
using cudaStream_t = struct CUstream_st*;
enum cudaError { cudaSuccess };
using cudaError_t = cudaError;
enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
};

namespace jute::code_abi {

/// A stack of launch configurations, because the expression for a launch's argument may itself launch a kernel.
inline thread_local Launch configured[8];
inline thread_local unsigned configured_count;

inline Device& device() { return *current().device; }
inline cudaError_t checked(bool succeeded) { return succeeded ? cudaSuccess : throw Reported(); }

}  // namespace jute::code_abi

extern "C" unsigned __cudaPushCallConfiguration(dim3 blocks, dim3 threads, size_t shared_bytes = 0, void* = nullptr) {
  using namespace jute::code_abi;
  configured[configured_count++ % 8] = {
      0, {blocks.x, blocks.y, blocks.z}, {threads.x, threads.y, threads.z}, shared_bytes};
  return 0;
}

extern "C" int __cudaPopCallConfiguration(dim3*, dim3*, size_t*, void*) { return 0; }

extern "C" cudaError_t cudaLaunchKernel(const void* number, dim3, dim3, void** arguments, size_t, cudaStream_t) {
  using namespace jute::code_abi;
  Launch launch = configured[--configured_count % 8];
  launch.kernel = reinterpret_cast<long long>(number);
  launch.arguments = arguments;
  return checked(device().launch(launch));
}

template <class Element>
cudaError_t cudaMalloc(Element** memory, size_t bytes) {
  *memory = static_cast<Element*>(jute::code_abi::device().allocate(bytes));
  return jute::code_abi::checked(*memory != nullptr);
}
inline cudaError_t cudaFree(void* memory) { return jute::code_abi::checked(jute::code_abi::device().release(memory)); }

inline cudaError_t cudaMemset(void* memory, int byte, size_t bytes) {
  return jute::code_abi::checked(jute::code_abi::device().fill(memory, byte, bytes));
}
inline cudaError_t cudaMemsetAsync(void* memory, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(memory, byte, bytes);
}
inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  const bool to_device = kind % 2 == 1, from_device = kind >= cudaMemcpyDeviceToHost;
  return jute::code_abi::checked(jute::code_abi::device().copy(to, to_device, from, from_device, bytes));
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

inline cudaError_t cudaDeviceSynchronize() { return jute::code_abi::checked(jute::code_abi::device().synchronize()); }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "no error"; }
