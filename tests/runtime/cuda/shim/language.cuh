/// CUDA C++'s keywords, types and library as plain C++. It precedes every source.
#pragma once

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static __attribute__((section("jute_shared")))
#define __CUDACC__ 1
#define __CUDACC_RTC__ 1
#define NULL nullptr

using size_t = __SIZE_TYPE__;
using ptrdiff_t = __PTRDIFF_TYPE__;

#define SHIM_VECTORS(name, T)                                                   \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
SHIM_VECTORS(uchar, unsigned char)
SHIM_VECTORS(ushort, unsigned short)
SHIM_VECTORS(int, int)
SHIM_VECTORS(uint, unsigned)
SHIM_VECTORS(longlong, long long)
SHIM_VECTORS(ulonglong, unsigned long long)
SHIM_VECTORS(float, float)
SHIM_VECTORS(double, double)

struct dim3 {
  unsigned x = 1, y = 1, z = 1;
};

inline constexpr int warpSize = 32;

extern "C" {
extern const uint3 threadIdx, blockIdx, blockDim, gridDim;
int printf(const char* format, ...);
void* memcpy(void* to, const void* from, size_t bytes);
void* memset(void* to, int byte, size_t bytes);
}

#define SHIM_UNARY(name)           \
  extern "C" double name(double);  \
  extern "C" float name##f(float); \
  inline float name(float x) { return name##f(x); }
#define SHIM_BINARY(name)                 \
  extern "C" double name(double, double); \
  extern "C" float name##f(float, float); \
  inline float name(float x, float y) { return name##f(x, y); }
// clang-format off
SHIM_UNARY(acos) SHIM_UNARY(acosh) SHIM_UNARY(asin) SHIM_UNARY(asinh) SHIM_UNARY(atan) SHIM_UNARY(atanh)
SHIM_UNARY(cbrt) SHIM_UNARY(ceil) SHIM_UNARY(cos) SHIM_UNARY(cosh) SHIM_UNARY(erf) SHIM_UNARY(erfc) SHIM_UNARY(erfinv)
SHIM_UNARY(exp) SHIM_UNARY(exp10) SHIM_UNARY(exp2) SHIM_UNARY(expm1) SHIM_UNARY(fabs) SHIM_UNARY(floor)
SHIM_UNARY(lgamma) SHIM_UNARY(log) SHIM_UNARY(log10) SHIM_UNARY(log1p) SHIM_UNARY(log2) SHIM_UNARY(nearbyint)
SHIM_UNARY(rint) SHIM_UNARY(round) SHIM_UNARY(sin) SHIM_UNARY(sinh) SHIM_UNARY(sqrt) SHIM_UNARY(tan) SHIM_UNARY(tanh)
SHIM_UNARY(tgamma) SHIM_UNARY(trunc)
SHIM_BINARY(atan2) SHIM_BINARY(copysign) SHIM_BINARY(fmax) SHIM_BINARY(fmin) SHIM_BINARY(fmod) SHIM_BINARY(hypot)
SHIM_BINARY(nextafter) SHIM_BINARY(pow) SHIM_BINARY(remainder)
extern "C" double fma(double, double, double);
// clang-format on
extern "C" float fmaf(float, float, float);
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline bool isnan(double x) { return __builtin_isnan(x); }
inline bool isinf(double x) { return __builtin_isinf(x); }
inline bool isfinite(double x) { return __builtin_isfinite(x); }
inline bool signbit(double x) { return __builtin_signbit(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __fdividef(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }

#define SHIM_ORDERED(T)                                      \
  inline T min(T a, T b) { return b < a || a != a ? b : a; } \
  inline T max(T a, T b) { return b > a || a != a ? b : a; } \
  inline T abs(T a) { return a <= 0 ? 0 - a : a; }
SHIM_ORDERED(int)
SHIM_ORDERED(unsigned)
SHIM_ORDERED(long)
SHIM_ORDERED(unsigned long)
SHIM_ORDERED(long long)
SHIM_ORDERED(unsigned long long)
SHIM_ORDERED(float)
SHIM_ORDERED(double)

inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline int __float2int_rz(float x) { return static_cast<int>(x); }
inline int __float2int_rn(float x) { return static_cast<int>(rintf(x)); }
inline float __double2float_rz(double x) {
  const auto nearest = static_cast<float>(x);
  return fabs(double{nearest}) > fabs(x) ? nextafterf(nearest, 0) : nearest;
}

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return __uint128_t{a} * b >> 64; }

template <class T>
T __ldg(const T* address) {
  return *address;
}
