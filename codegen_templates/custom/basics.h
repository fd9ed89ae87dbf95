/// The part of the standard library that small kernels use, declared without its headers. Source that needs no more
/// compiles in a tenth of the time, and also on a machine without headers. Device code never has the real headers.
#pragma once

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-std-namespace-modification)

using size_t = decltype(sizeof 0);
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long;

#define INT_MAX 2147483647
#define INT_MIN (-INT_MAX - 1)
#define FLT_MAX 3.40282347e38F
#define FLT_MIN 1.17549435e-38F
#define FLT_EPSILON 1.19209290e-7F
#define DBL_MAX 1.7976931348623157e308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.220446049250313e-16
#define M_PI 3.14159265358979323846
#ifndef INFINITY
#define INFINITY (jute::bits_as<float>(0x7f800000))
#define NAN (jute::bits_as<float>(0x7fc00000))
#endif

// clang-format off
#define JUTE_FUNCTIONS_OF_ONE(DO)                                                                                \
  DO(sqrt) DO(cbrt) DO(exp) DO(exp2) DO(expm1) DO(log) DO(log2) DO(log10) DO(log1p) DO(sin) DO(cos) DO(tan)      \
  DO(asin) DO(acos) DO(atan) DO(sinh) DO(cosh) DO(tanh) DO(erf) DO(fabs) DO(floor) DO(ceil) DO(round) DO(trunc)
#define JUTE_FUNCTIONS_OF_TWO(DO) DO(pow) DO(atan2) DO(hypot) DO(fmod) DO(fmin) DO(fmax) DO(copysign)
// clang-format on

// NVRTC declares these for device code.
#ifndef JUTE_ON_DEVICE
#define JUTE_DECLARE_OF_ONE(name)                           \
  extern "C" double name(double);                           \
  extern "C" float name##f(float);                          \
  inline float name(float x) { return name##f(x); }         \
  template <class Integer, class = decltype(Integer() % 1)> \
  double name(Integer x) {                                  \
    return name(static_cast<double>(x));                    \
  }
#define JUTE_DECLARE_OF_TWO(name)                                \
  extern "C" double name(double, double);                        \
  extern "C" float name##f(float, float);                        \
  inline float name(float x, float y) { return name##f(x, y); }  \
  template <class X, class Y>                                    \
  double name(X x, Y y) {                                        \
    return name(static_cast<double>(x), static_cast<double>(y)); \
  }
JUTE_FUNCTIONS_OF_ONE(JUTE_DECLARE_OF_ONE)
JUTE_FUNCTIONS_OF_TWO(JUTE_DECLARE_OF_TWO)

extern "C" int printf(const char* format, ...);
extern "C" void* memset(void* to, int byte, size_t bytes);
extern "C" void* memcpy(void* to, const void* from, size_t bytes);
inline int abs(int x) { return x < 0 ? -x : x; }
inline long abs(long x) { return x < 0 ? -x : x; }
inline long long abs(long long x) { return x < 0 ? -x : x; }
inline float abs(float x) { return fabs(x); }
inline double abs(double x) { return fabs(x); }
inline bool isnan(double x) { return __builtin_isnan(x) != 0; }
inline bool isinf(double x) { return __builtin_isinf(x) != 0; }
inline bool isfinite(double x) { return __builtin_isfinite(x) != 0; }
#endif

namespace std {

#define JUTE_SHARE(name) using ::name;
JUTE_FUNCTIONS_OF_ONE(JUTE_SHARE)
JUTE_FUNCTIONS_OF_TWO(JUTE_SHARE)
using ::abs, ::isnan, ::isinf, ::isfinite, ::size_t;
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;

template <class T>
constexpr const T& max(const T& a, const T& b) {
  return a < b ? b : a;
}
template <class T>
constexpr const T& min(const T& a, const T& b) {
  return b < a ? b : a;
}
template <class T>
void swap(T& a, T& b) {
  const T first = a;
  a = b;
  b = first;
}

template <class T>
struct numeric_limits;
#define JUTE_LIMITS(T, least, most, smallest, step, endless) \
  template <>                                                \
  struct numeric_limits<T> {                                 \
    static constexpr T lowest() { return least; }            \
    static constexpr T max() { return most; }                \
    static constexpr T min() { return smallest; }            \
    static constexpr T epsilon() { return step; }            \
    static T infinity() { return endless; }                  \
  };
JUTE_LIMITS(int, INT_MIN, INT_MAX, INT_MIN, 0, 0)
JUTE_LIMITS(float, -FLT_MAX, FLT_MAX, FLT_MIN, FLT_EPSILON, INFINITY)
JUTE_LIMITS(double, -DBL_MAX, DBL_MAX, DBL_MIN, DBL_EPSILON, INFINITY)

}  // namespace std

// NOLINTEND(bugprone-macro-parentheses, bugprone-std-namespace-modification)
