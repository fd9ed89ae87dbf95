/// From kernel source to a cubin, through NVRTC, which the first call loads. It needs no GPU.
#pragma once

#include <string>
#include <string_view>

#include "jit/cuda/target.h"
#include "jit/ir/error.h"

namespace jute::jit {

/// Compiles `source` to a cubin. Thread-safe; throws CompileError with NVRTC's diagnostics, or std::runtime_error if
/// there is no NVRTC.
///
/// The source is C++17, and sees the files of codegen_templates/ and no other header. A function with no execution
/// space specifier is a device function. Floating-point operations are neither contracted nor approximated.
std::string compile(std::string_view source, const CudaTarget& target);

/// Returns what a cached cubin is keyed by besides its source: flags, target and templates. It leaves out NVRTC's
/// version, so that a machine without NVRTC can use a cache that another has filled. A cubin that the driver refuses
/// must therefore be treated as a cache miss.
std::string compiler_identity(const CudaTarget& target);

}  // namespace jute::jit
