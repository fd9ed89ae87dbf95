/// What the stand-in NVRTC makes and the stand-in driver loads: an object file for this CPU, with its source.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tests/runtime/cuda/shim/hooks.h"

namespace shim {

struct LoadedCubin {
  const ModuleTable* table;
  int sm;
  std::string source;
  /// No constant or __device__ variable lies farther from `table`.
  std::size_t reach;
};

/// Throws Refusal for a real cubin, or for one of another version of the shim.
LoadedCubin load_cubin(const void* image);

}  // namespace shim
