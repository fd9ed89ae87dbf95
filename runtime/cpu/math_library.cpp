#include "runtime/cpu/math_library.h"

#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <vector>

#include "runtime/cpu/kernel_store.h"
#include "runtime/cpu/math_library_routines.h"

namespace jute {
namespace {

/// Halley's method, from Winitzki's approximation. That has about three digits right, and each step triples them.
double inverse_erf(double x) {
  const double a = std::abs(x);
  if (a == 1) return x * std::numeric_limits<double>::infinity();

  constexpr double kHalfRootPi = 0.5 / std::numbers::inv_sqrtpi;
  constexpr double kShape = 0.147;
  double y = kHalfRootPi * a;
  if (!(a < 0.01)) {  // Below that the approximation cancels, and the slope at 0 is the better start.
    const double log_rest = std::log((1 - a) * (1 + a));
    const double middle = (2 / (std::numbers::pi * kShape)) + (log_rest / 2);
    y = std::sqrt(std::sqrt((middle * middle) - (log_rest / kShape)) - middle);
  }
  for (int step = 0; step < 3; ++step) {
    const double excess = a < 0.5 ? std::erf(y) - a : (1 - a) - std::erfc(y);
    const double newton = excess * kHalfRootPi * std::exp(y * y);
    y -= newton / (1 + (y * newton));
  }
  return std::copysign(y, x);
}

void erfinv_routine(double* result, const double* x, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) result[i] = inverse_erf(x[i]);
}

/// The vectors are as wide as the kernels' own. A wider one would be padded at every call.
std::span<const KernelSymbol> sleef_symbols() {
#if defined(__x86_64__)
  if (cpu_isa() == jit::Isa::x86_64_v4) return avx512_sleef_symbols();
  if (cpu_isa() == jit::Isa::x86_64_v3) return avx2_sleef_symbols();
#endif
  static const KernelSymbol symbols[] = {JUTE_SLEEF_SYMBOLS(f4, d2)};
  return symbols;
}

}  // namespace

std::span<const KernelSymbol> math_symbols() {
  static const std::vector<KernelSymbol> symbols = [] {
    const std::span<const KernelSymbol> sleef = sleef_symbols();
    std::vector<KernelSymbol> all(sleef.begin(), sleef.end());
    all.push_back({"jute_erfinv_f64", reinterpret_cast<void*>(erfinv_routine)});
    return all;
  }();
  return symbols;
}

}  // namespace jute
