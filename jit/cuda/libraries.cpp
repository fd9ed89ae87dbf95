#include "jit/cuda/libraries.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "jit/ir/enum_table.h"

namespace jute::jit {
namespace {

namespace fs = std::filesystem;

struct Description {
  Nvidia id;
  std::string_view title;
  /// "{}" stands for CUDA's major version.
  std::string_view file;
  /// Its wheel's folder under nvidia/. Most wheels for CUDA 13 share one instead.
  std::string_view wheel;
};

constexpr Description kDescriptions[] = {
    {Nvidia::driver, "NVIDIA's driver", "libcuda.so.1", ""},
    {Nvidia::nvrtc, "NVRTC", "libnvrtc.so.{}", "cuda_nvrtc"},
    {Nvidia::cublas_lt, "cuBLASLt", "libcublasLt.so.{}", "cublas"},
    {Nvidia::cudnn, "cuDNN", "libcudnn.so.9", "cudnn"},
    {Nvidia::nccl, "NCCL", "libnccl.so.2", "nccl"},
};
static_assert(has_a_row_for_each_enumerator<kDescriptions>());

struct State {
  std::recursive_mutex mutex;
  std::vector<fs::path> package_folders;
  /// The results of earlier searches, by library and by the value that JUTE_CUDA_PATH had.
  std::map<std::pair<Nvidia, fs::path>, NvidiaLibrary> libraries;
};

State& state() {
  static auto* const never_destroyed = new State;  // Other threads may outlive main.
  return *never_destroyed;
}

fs::path folder_named_by(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

/// Returns the major versions of CUDA to try, best first. A driver cannot run what a newer major version compiles.
std::vector<int> major_versions() {
  int version = 0;
  if (const NvidiaLibrary& driver = nvidia_library(Nvidia::driver)) {
    const auto get_version = reinterpret_cast<int (*)(int*)>(dlsym(driver.handle, "cuDriverGetVersion"));
    if (get_version != nullptr && get_version(&version) == 0 && version < 13000) return {12};
  }
  return {13, 12};
}

/// Returns the folders to search, in order. The empty path stands for the loader's own search.
std::vector<fs::path> folders_for(const Description& description, int major) {
  if (const fs::path only = folder_named_by("JUTE_CUDA_PATH"); !only.empty()) return {only};
  std::vector<fs::path> folders{""};
  if (description.wheel.empty()) return folders;
  for (const fs::path& toolkit :
       {folder_named_by("CUDA_HOME"), folder_named_by("CUDA_PATH"), fs::path("/usr/local/cuda")}) {
    if (!toolkit.empty()) folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
  }
  for (const fs::path& packages : state().package_folders) {
    folders.push_back(packages / "nvidia" / fmt::format("cu{}", major) / "lib");
    folders.push_back(packages / "nvidia" / description.wheel / "lib");
  }
  return folders;
}

/// Preloads NVRTC's builtins library. NVRTC opens it by name alone, which works only if it is on the loader's path or
/// loaded already.
void load_nvrtc_builtins(const fs::path& folder, int major) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().filename().native().starts_with(fmt::format("libnvrtc-builtins.so.{}", major))) {
      dlopen(entry.path().c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
  }
}

NvidiaLibrary find(Nvidia which) {
  const Description& description = row_in(kDescriptions, which);
  std::string first_error;
  for (const int major : which == Nvidia::driver ? std::vector{0} : major_versions()) {
    const std::string file = fmt::format(fmt::runtime(description.file), major);
    for (const fs::path& folder : folders_for(description, major)) {
      if (void* handle = dlopen((folder / file).c_str(), RTLD_LAZY | RTLD_LOCAL)) {
        if (which == Nvidia::nvrtc) load_nvrtc_builtins(folder, major);
        return {handle, {}};
      }
      if (first_error.empty()) first_error = dlerror();
    }
  }
  std::string_view remedy =
      "It is not on the loader's path, in a CUDA toolkit (CUDA_HOME) or among NVIDIA's wheels; "
      "`pip install 'jute-tensor[cuda]'` brings those";
  if (which == Nvidia::driver) remedy = "It comes with the driver of an NVIDIA GPU";
  if (!folder_named_by("JUTE_CUDA_PATH").empty()) remedy = "JUTE_CUDA_PATH says to look nowhere else";
  return {nullptr, fmt::format("{} is missing ({}). {}", description.title, first_error, remedy)};
}

}  // namespace

void* NvidiaLibrary::symbol(const char* name) const {
  if (handle == nullptr) throw std::runtime_error(problem);
  void* address = dlsym(handle, name);
  if (address == nullptr) throw std::runtime_error(fmt::format("one of NVIDIA's libraries is too old: {}", dlerror()));
  return address;
}

const NvidiaLibrary& nvidia_library(Nvidia which) {
  const std::scoped_lock lock(state().mutex);
  const std::pair key(which, folder_named_by("JUTE_CUDA_PATH"));
  if (!state().libraries.contains(key)) state().libraries.emplace(key, find(which));
  return state().libraries.at(key);
}

void add_package_folder(const fs::path& folder) {
  const std::scoped_lock lock(state().mutex);
  std::vector<fs::path>& folders = state().package_folders;
  // A relative entry would let code be loaded from the working folder.
  if (folder.is_absolute() && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
}

}  // namespace jute::jit
