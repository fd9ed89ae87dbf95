#include "jit/cuda/libraries.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <mutex>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <vector>

#include "jit/cuda/nvrtc_api.h"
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
  /// The results of earlier searches, by library, major versions, and the value that JUTE_CUDA_PATH had.
  std::map<std::tuple<Nvidia, std::vector<int>, fs::path>, NvidiaLibrary> libraries;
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

/// Where a library may be, in the order of the search.
enum class Source : std::uint8_t { loaded, wheels, system };

/// Returns the folders of `source`. The empty path stands for the loader's own search.
std::vector<fs::path> folders_of(Source source, const Description& description, int major) {
  const fs::path only = folder_named_by("JUTE_CUDA_PATH");
  std::vector<fs::path> folders;
  if (!only.empty() || description.wheel.empty()) {
    if (source == Source::system) folders.push_back(only);
  } else if (source == Source::wheels) {
    for (const fs::path& packages : state().package_folders) {
      folders.push_back(packages / "nvidia" / fmt::format("cu{}", major) / "lib");
      folders.push_back(packages / "nvidia" / description.wheel / "lib");
    }
  } else {
    folders.emplace_back();
    for (const fs::path& toolkit :
         {folder_named_by("CUDA_HOME"), folder_named_by("CUDA_PATH"), fs::path("/usr/local/cuda")}) {
      if (source == Source::loaded || toolkit.empty()) continue;
      folders.insert(folders.end(), {toolkit / "lib64", toolkit / "lib"});
    }
  }
  return folders;
}

/// Preloads the builtins library that lies beside `nvrtc`. NVRTC opens it by name alone, which works only if it is on
/// the loader's path or loaded already.
void load_nvrtc_builtins(void* nvrtc, int major) {
  link_map* map = nullptr;
  if (dlinfo(nvrtc, RTLD_DI_LINKMAP, static_cast<void*>(&map)) != 0) return;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(fs::path(map->l_name).parent_path(), ignored)) {
    if (entry.path().filename().native().starts_with(fmt::format("libnvrtc-builtins.so.{}", major))) {
      dlopen(entry.path().c_str(), RTLD_LAZY | RTLD_LOCAL);
    }
  }
}

NvidiaLibrary find(Nvidia which, const std::vector<int>& majors) {
  const Description& description = row_in(kDescriptions, which);
  std::string first_error;
  for (const Source source : {Source::loaded, Source::wheels, Source::system}) {
    const int mode = RTLD_LAZY | RTLD_LOCAL | (source == Source::loaded ? RTLD_NOLOAD : 0);
    for (const int major : majors) {
      const std::string file = fmt::format(fmt::runtime(description.file), major);
      for (const fs::path& folder : folders_of(source, description, major)) {
        if (void* handle = dlopen((folder / file).c_str(), mode)) {
          if (which == Nvidia::nvrtc) load_nvrtc_builtins(handle, major);
          return {handle, {}};
        }
        if (source == Source::system && first_error.empty()) first_error = dlerror();
      }
    }
  }
  std::string_view remedy =
      "It is not on the loader's path, in a CUDA toolkit (CUDA_HOME) or among NVIDIA's wheels; "
      "`pip install 'jute-tensor[cuda]'` brings those";
  if (which == Nvidia::driver) remedy = "It comes with the driver of an NVIDIA GPU";
  if (!folder_named_by("JUTE_CUDA_PATH").empty()) remedy = "JUTE_CUDA_PATH says to look nowhere else";
  return {nullptr, fmt::format("{} is missing ({}). {}", description.title, first_error, remedy)};
}

const NvidiaLibrary& find_once(Nvidia which, const std::vector<int>& majors) {
  const std::scoped_lock lock(state().mutex);
  const std::tuple key(which, majors, folder_named_by("JUTE_CUDA_PATH"));
  if (!state().libraries.contains(key)) state().libraries.emplace(key, find(which, majors));
  return state().libraries.at(key);
}

bool knows_architecture(const NvidiaLibrary& nvrtc, int sm) {
  if (!nvrtc) return false;
  nvrtc::Api api{};
  nvrtc.bind(api.nvrtcGetNumSupportedArchs, "nvrtcGetNumSupportedArchs");
  nvrtc.bind(api.nvrtcGetSupportedArchs, "nvrtcGetSupportedArchs");
  int count = 0;
  api.nvrtcGetNumSupportedArchs(&count);
  std::vector<int> architectures(count);
  api.nvrtcGetSupportedArchs(architectures.data());
  return std::ranges::count(architectures, sm) > 0;
}

}  // namespace

void* NvidiaLibrary::symbol(const char* name) const {
  if (handle == nullptr) throw std::runtime_error(problem);
  void* address = dlsym(handle, name);
  if (address == nullptr) throw std::runtime_error(fmt::format("one of NVIDIA's libraries is too old: {}", dlerror()));
  return address;
}

const NvidiaLibrary& nvidia_library(Nvidia which) {
  return find_once(which, which == Nvidia::driver ? std::vector{0} : major_versions());
}

const NvidiaLibrary& nvrtc_for(int sm) {
  const NvidiaLibrary& preferred = nvidia_library(Nvidia::nvrtc);
  if (knows_architecture(preferred, sm)) return preferred;
  const NvidiaLibrary& older = find_once(Nvidia::nvrtc, {12});
  return knows_architecture(older, sm) ? older : preferred;
}

void add_package_folder(const fs::path& folder) {
  const std::scoped_lock lock(state().mutex);
  std::vector<fs::path>& folders = state().package_folders;
  // A relative entry would let code be loaded from the working folder.
  if (folder.is_absolute() && std::ranges::count(folders, folder) == 0) folders.push_back(folder);
}

}  // namespace jute::jit
