// A binary is the line "KERNELS OBJECT_BYTES ACCESSES", then the object, then the cubin.
#include "jit/custom/compiler.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <cstdio>
#include <vector>

#include "jit/backend/templates.h"
#include "jit/cpu/compiler.h"
#include "jit/cuda/compiler.h"
#include "jit/custom/cuda_split.h"
#include "jit/custom/includes.h"

namespace jute::jit {
namespace {

/// Raise this when a change in this folder alters the binary of a source, so that cached ones are not reused.
constexpr int kRevision = 3;

constexpr std::string_view kCudaPrelude = "cuda.cuh";

CpuTarget baseline() { return target_for(host_isa() == Isa::aarch64 ? Isa::aarch64 : Isa::x86_64_v2); }

/// Compiles host code, first without the system's headers if it includes none. Most kernels need nothing of the
/// standard library, whose headers take ten times as long to compile as the kernel.
UserObject compile_host(std::string_view source, const CpuTarget& target, std::string_view prelude) {
  const HeaderNeeds needs = HeaderNeeds::of(source);
  const std::vector<std::string> stand_ins(needs.stand_ins.begin(), needs.stand_ins.end());
  const auto attempt = [&](std::string_view first_line) {
    const std::string whole =
        fmt::format("{}\n#include \"codegen_templates/custom/{}\"\n{}", first_line, prelude, source);
    return compile_user_code(whole, target, needs.folders, stand_ins, prelude == kCudaPrelude);
  };
  std::string first_errors;
  if (!needs.has_system_headers) {
    try {
      return attempt("#define JUTE_NO_SYSTEM_HEADERS");
    } catch (const CompileError& error) {
      first_errors = error.what();
    }
  }
  try {
    return attempt("");
  } catch (const CompileError& error) {
    const std::string advice = advice_on_missing_header(error.what());
    throw CompileError((advice.empty() || first_errors.empty() ? error.what() : first_errors) + advice);
  }
}

std::string accesses_of(const UserObject& code) {
  std::string accesses;
  // The first parameter is the Call.
  for (std::size_t k = 1; k < code.writes.size(); ++k) accesses += code.writes[k] ? 'w' : 'r';
  return accesses;
}

/// NVRTC tells nothing of what kernels write. So Clang is given the whole source as plain C++, which never runs.
std::string accesses_of_cuda(std::string_view source) {
  // Code that tests this macro means one thing to the host and another to the device.
  if (source.find("__CUDA_ARCH__") != std::string_view::npos) return "";
  try {
    return accesses_of(compile_host(with_launches_as_calls(source), baseline(), "cuda_as_cpp.cuh"));
  } catch (const CompileError&) {
    return "";  // It has PTX, or an intrinsic that the prelude lacks.
  }
}

std::string binary_of(const UserObject& host, std::string_view accesses, std::string_view cubin) {
  return fmt::format("{} {} {}\n{}{}", host.stubs.size(), host.object.size(), accesses, host.object, cubin);
}

std::string compile_code(std::string_view source, const CpuTarget& target) {
  const UserObject code = compile_host(source, target, "host.h");
  return binary_of(code, accesses_of(code), "");
}

std::string compile_code(std::string_view source, const CudaTarget& target) {
  const UserObject host = compile_host(host_part(source), baseline(), kCudaPrelude);
  const std::string start = "#define JUTE_ON_DEVICE\n#include \"codegen_templates/custom/cuda.cuh\"\n";
  const std::string cubin = host.stubs.empty() ? "" : compile(start + device_part(source, host.stubs), target);
  const bool is_operator_class = host.writes.empty();
  return binary_of(host, is_operator_class ? "" : accesses_of_cuda(source), cubin);
}

std::string identity_of(const CpuTarget& target) { return user_compiler_identity(target); }
std::string identity_of(const CudaTarget& target) { return identity_of(baseline()) + compiler_identity(target); }

/// Resolves a symbol of the C or C++ library. The process's own symbols come first, since it may have replaced `malloc`
/// or have its own copy of `std::cout`.
void* system_symbol(std::string_view name) {
  static void* const cpp_library = dlopen("libstdc++.so.6", RTLD_NOW | RTLD_LOCAL);
  const std::string terminated(name);
  void* address = dlsym(RTLD_DEFAULT, terminated.c_str());
  return address != nullptr || cpp_library == nullptr ? address : dlsym(cpp_library, terminated.c_str());
}

}  // namespace

std::optional<Language> language_of(const Target& target) {
  if (std::holds_alternative<CpuTarget>(target)) return Language::cpp;
  if (std::holds_alternative<CudaTarget>(target)) return Language::cuda;
  return std::nullopt;
}

Compiler code_compiler(const Target& target) {
  const auto compiler = [&](const auto& own) {
    return Compiler{.target = name_of(target),
                    .identity = fmt::format("code {} {}\n{}", kRevision, templates_hash("custom"), identity_of(own)),
                    .compile = [own](std::string_view source) { return compile_code(source, own); }};
  };
  const auto* gpu = std::get_if<CudaTarget>(&target);
  return gpu != nullptr ? compiler(*gpu) : compiler(std::get<CpuTarget>(target));
}

CodeBinary parts_of(std::string_view binary) {
  const std::size_t start = binary.find('\n') + 1;
  std::size_t kernels = 0, object_bytes = 0;
  const std::string line(binary.substr(0, start));
  const std::size_t last_field = line.rfind(' ') + 1;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion)
  if (std::sscanf(line.c_str(), "%zu %zu", &kernels, &object_bytes) != 2 || object_bytes > binary.size() - start) {
    throw CompileError("a cached kernel is damaged");
  }
  return {binary.substr(start, object_bytes), binary.substr(start + object_bytes), kernels,
          binary.substr(last_field, start - 1 - last_field)};
}

code_abi::Entry link_code(std::string_view object, code_abi::Entry companion) {
  return reinterpret_cast<code_abi::Entry>(link(object, "kernel", system_symbol, reinterpret_cast<void*>(companion)));
}

}  // namespace jute::jit
