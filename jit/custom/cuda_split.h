/// CUDA source holds host code and device code. NVRTC takes only the second, and jute's Clang only the first.
///
/// These functions go by the marks __global__, __device__ and __constant__, and by macros that hold one. What they take
/// out, they leave as empty lines, so that a compiler's messages still give the user's line.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace jute::jit {

/// `cuda_src` as the definitions up to its last marked one, which belong at file scope, and the statements after them.
std::pair<std::string, std::string> split_leading_kernels(std::string_view body);

/// `source` with empty bodies in the functions that only a device runs.
std::string host_part(std::string_view source);

/// `source` without what only a host can compile. For each of `stubs`, the mangled name of a host's stand-in for a
/// kernel, it ends with a kernel that has the name `entry_name(place)` and does the same.
std::string device_part(std::string_view source, std::span<const std::string> stubs);
std::string entry_name(std::size_t index);

}  // namespace jute::jit
