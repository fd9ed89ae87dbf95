#include "jit/backend/companion_library.h"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <filesystem>
#include <stdexcept>
#include <system_error>

namespace jute::jit {
namespace {

/// The folder of the module or program that holds this code.
const std::filesystem::path& own_folder() {
  static const std::filesystem::path path = [] {
    Dl_info symbol{};
    link_map* binary = nullptr;
    dladdr1(reinterpret_cast<const void*>(&own_folder), &symbol, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP);
    const bool is_program = binary == nullptr || *binary->l_name == '\0';
    std::error_code ignored;
    return std::filesystem::canonical(is_program ? "/proc/self/exe" : binary->l_name, ignored).parent_path();
  }();
  return path;
}

/// Runs at load time, because the loader may know the module by a relative path, and the working folder can change.
[[gnu::constructor]] void find_own_folder() { own_folder(); }

}  // namespace

const void* companion_symbol(const char* file, const char* symbol) {
  void* library = dlopen((own_folder() / file).c_str(), RTLD_LAZY | RTLD_LOCAL);
  const void* address = library != nullptr ? dlsym(library, symbol) : nullptr;
  if (address == nullptr) throw std::runtime_error(fmt::format("jute cannot load {}: {}", file, dlerror()));
  return address;
}

}  // namespace jute::jit
