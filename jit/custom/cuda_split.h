/// Splits the user's CUDA source into its host code, for jute's Clang, and its device code, for NVRTC.
///
/// The split follows the specifiers __global__, __device__ and __constant__, and macros that contain one. Removed code
/// leaves empty lines, so that a compiler's messages still give the user's line.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace jute::jit {

/// Splits `cuda_src` after its last definition with such a specifier. The first part belongs at file scope, and the
/// second is statements.
std::pair<std::string, std::string> split_leading_kernels(std::string_view body);

/// Returns `source` with empty bodies in the functions that only a device runs.
std::string host_part(std::string_view source);

/// Returns `source` without what only a host can compile. `stubs` are the mangled names of the kernels' host stubs. For
/// stubs[index] it appends a kernel named `entry_name(index)`, which calls the user's kernel.
std::string device_part(std::string_view source, std::span<const std::string> stubs);
std::string entry_name(std::size_t index);

/// Returns `source` without the `<<<...>>>` of its launches.
std::string with_launches_as_calls(std::string_view source);

}  // namespace jute::jit
