#if defined(__x86_64__)

#include "runtime/cpu/math_library_routines.h"

namespace jute {

std::span<const KernelSymbol> avx512_sleef_symbols() {
  static const KernelSymbol symbols[] = {JUTE_SLEEF_SYMBOLS(f16, d8)};
  return symbols;
}

}  // namespace jute

#endif
