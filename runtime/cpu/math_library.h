/// The functions that generated kernels may call, beside memcpy, memmove and memset.
#pragma once

#include <span>

namespace jute {

struct KernelSymbol {
  const char* name;
  void* address;
};

/// Returns the functions that codegen_templates/cpu/ declares as `jute_<function>_<f32|f64>`. Each takes arrays and a
/// count, so that one object file runs at any vector width and with any build of SLEEF.
std::span<const KernelSymbol> math_symbols();

}  // namespace jute
