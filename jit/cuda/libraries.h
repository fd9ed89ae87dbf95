/// Finds NVIDIA's libraries when they are first needed, so that one package serves machines with and without them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace jute::jit {

enum class Nvidia : std::uint8_t { driver, nvrtc, cublas_lt, cudnn, nccl };

/// A library that stays loaded for good, or the reason why it is not there.
struct NvidiaLibrary {
  void* handle = nullptr;
  /// If it is missing: a sentence that names it, says where it was looked for, and how to get it.
  std::string problem;

  explicit operator bool() const { return handle != nullptr; }

  /// Throws std::runtime_error if the library or the symbol is missing.
  void* symbol(const char* name) const;
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }
};

/// Looks once, and in this order: the loader's path, the toolkit (CUDA_HOME, CUDA_PATH, /usr/local/cuda), and NVIDIA's
/// wheels. It takes CUDA 13's library, or 12's if there is no other or the driver is older. Where JUTE_CUDA_PATH
/// names a folder, it looks there alone. Thread-safe.
const NvidiaLibrary& nvidia_library(Nvidia which);

/// Names a folder in which wheels may be installed: an entry of Python's sys.path.
void add_package_folder(const std::filesystem::path& folder);

}  // namespace jute::jit
