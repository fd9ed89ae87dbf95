#if defined(__x86_64__)

#include "runtime/cpu/math_library_routines.h"

namespace jute {

std::span<const KernelSymbol> avx2_sleef_symbols() {
  static const KernelSymbol symbols[] = {JUTE_SLEEF_SYMBOLS(f8, d4)};
  return symbols;
}

}  // namespace jute

#endif
