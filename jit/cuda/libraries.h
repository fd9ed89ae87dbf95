/// Finds NVIDIA's libraries when they are first needed, so that one package serves machines with and without them.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace jute::jit {

enum class Nvidia : std::uint8_t { driver, nvrtc, cublas_lt, cudnn, nccl };

/// A loaded library, which is never unloaded, or the reason why it is missing.
struct NvidiaLibrary {
  void* handle = nullptr;
  /// If the library is missing: a message that names it, and says where it was looked for and how to get it.
  std::string problem;

  explicit operator bool() const { return handle != nullptr; }

  /// Returns the address of `name`. Throws std::runtime_error if the library or the symbol is missing.
  void* symbol(const char* name) const;
  template <class Function>
  void bind(Function*& function, const char* name) const {
    function = reinterpret_cast<Function*>(symbol(name));
  }
};

/// Returns a library, and loads it at the first call. Thread-safe.
///
/// A process holds one library of each name, so PyTorch gets whichever copy jute loads, and may not work with it. The
/// search therefore takes a copy that is loaded already, then NVIDIA's wheels, and only then the loader's path and the
/// toolkit (CUDA_HOME, CUDA_PATH, /usr/local/cuda). In each, it prefers CUDA 13's library unless the driver is older.
/// If JUTE_CUDA_PATH names a folder, it searches only there.
const NvidiaLibrary& nvidia_library(Nvidia which);

/// Returns the NVRTC to compile for `sm` with. That is CUDA 12's if only it knows the architecture, as for a V100.
const NvidiaLibrary& nvrtc_for(int sm);

/// Adds a folder to search for NVIDIA's wheels, such as an entry of Python's sys.path.
void add_package_folder(const std::filesystem::path& folder);

}  // namespace jute::jit
