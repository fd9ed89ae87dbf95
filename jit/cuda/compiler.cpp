#include "jit/cuda/compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <vector>

#include "jit/backend/templates.h"
#include "jit/cuda/libraries.h"
#include "jit/cuda/nvrtc_api.h"

namespace jute::jit {
namespace {

nvrtc::Api api_of(const NvidiaLibrary& library) {
  nvrtc::Api loaded{};
  library.bind(loaded.nvrtcCreateProgram, "nvrtcCreateProgram");
  library.bind(loaded.nvrtcCompileProgram, "nvrtcCompileProgram");
  library.bind(loaded.nvrtcGetProgramLogSize, "nvrtcGetProgramLogSize");
  library.bind(loaded.nvrtcGetProgramLog, "nvrtcGetProgramLog");
  library.bind(loaded.nvrtcGetCUBINSize, "nvrtcGetCUBINSize");
  library.bind(loaded.nvrtcGetCUBIN, "nvrtcGetCUBIN");
  library.bind(loaded.nvrtcDestroyProgram, "nvrtcDestroyProgram");
  return loaded;
}

std::vector<std::string> flags_for(const CudaTarget& target) {
  return {"--gpu-architecture=" + name_of(target), "--std=c++17", "--fmad=false", "--device-as-default-execution-space",
          "--disable-warnings"};
}

}  // namespace

std::string compile(std::string_view source, const CudaTarget& target) {
  const nvrtc::Api api = api_of(nvrtc_for(target.sm));
  // Embedded paths and texts are string literals, and so end with a null byte.
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const auto& [path, text] : template_files()) {
    paths.push_back(path.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
    texts.push_back(text.data());  // NOLINT(bugprone-suspicious-stringview-data-usage)
  }
  const std::vector<std::string> flags = flags_for(target);
  std::vector<const char*> options;
  options.reserve(flags.size());
  for (const std::string& flag : flags) options.push_back(flag.c_str());

  nvrtc::Program program = nullptr;
  const std::unique_ptr<nvrtc::Program, decltype(api.nvrtcDestroyProgram)> destroy(&program, api.nvrtcDestroyProgram);
  const auto fetch = [&](auto get_size, auto get_bytes) {
    std::size_t size = 0;
    get_size(program, &size);
    std::string bytes(size, '\0');
    if (size > 0) get_bytes(program, bytes.data());
    return bytes;
  };
  nvrtc::Result result = api.nvrtcCreateProgram(&program, std::string(source).c_str(), "kernel.cu",
                                                static_cast<int>(paths.size()), texts.data(), paths.data());
  if (result == 0) result = api.nvrtcCompileProgram(program, static_cast<int>(options.size()), options.data());
  if (result != 0) {
    throw CompileError(fmt::format("a kernel did not compile for {} (NVRTC's error {}):\n{}", name_of(target), result,
                                   fetch(api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog).c_str()));
  }
  return fetch(api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN);
}

std::string compiler_identity(const CudaTarget& target) {
  static const auto& templates =
      *new std::string(templates_hash("cuda"));  // Every new Plan asks, also during the exit.
  return fmt::format("nvrtc\n{}\n{}", fmt::join(flags_for(target), " "), templates);
}

}  // namespace jute::jit
