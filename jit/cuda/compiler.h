/// From kernel source to a cubin, through NVRTC, which the first call loads. It needs no GPU.
#pragma once

#include <string>
#include <string_view>

#include "jit/cuda/target.h"
#include "jit/ir/error.h"

namespace jute::jit {

/// The cubin of `source`. Thread-safe; throws CompileError with NVRTC's diagnostics, or std::runtime_error if there is
/// no NVRTC.
///
/// The source is C++17, and sees the files of codegen_templates/ and no other header. A function with no mark is a
/// device function. Floating-point operations are neither contracted nor approximated.
std::string compile(std::string_view source, const CudaTarget& target);

/// Flags, target and templates. It leaves out NVRTC's version, so that a machine without NVRTC can use a cache that
/// another has filled. A cubin that the driver refuses is therefore to be taken as a miss.
std::string compiler_identity(const CudaTarget& target);

}  // namespace jute::jit
