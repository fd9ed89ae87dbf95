/// The entry points of NVRTC that jute loads, declared here so that it builds without the toolkit.
#pragma once

#include <cstddef>

namespace jute::jit::nvrtc {

using Program = struct OpaqueProgram*;
/// 0 is success.
using Result = int;

struct Api {
  Result (*nvrtcGetNumSupportedArchs)(int*);
  Result (*nvrtcGetSupportedArchs)(int*);
  Result (*nvrtcCreateProgram)(Program*, const char*, const char*, int, const char* const*, const char* const*);
  Result (*nvrtcCompileProgram)(Program, int, const char* const*);
  Result (*nvrtcGetProgramLogSize)(Program, std::size_t*);
  Result (*nvrtcGetProgramLog)(Program, char*);
  Result (*nvrtcGetCUBINSize)(Program, std::size_t*);
  Result (*nvrtcGetCUBIN)(Program, char*);
  Result (*nvrtcDestroyProgram)(Program*);
};

}  // namespace jute::jit::nvrtc
