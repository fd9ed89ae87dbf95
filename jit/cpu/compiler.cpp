#include "jit/cpu/compiler.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "jit/backend/companion_library.h"
#include "jit/backend/templates.h"
#include "jit/cpu/llvm/api.h"

namespace jute::jit {
namespace {

/// Raise this when a change under jit/cpu/llvm/ alters the object files, so that cached ones are not reused.
constexpr int kBackEndRevision = 4;

/// LLVM's passes for kernels. These are already vectorised and tiled, so most of -O2 would find nothing to do. What is
/// left is to inline everything, turn arrays of vectors into registers (the sroa after each unrolling) and hoist
/// invariants. A function is tidied before it is inlined, so that this happens once and not at each call.
constexpr std::string_view kPipeline =
    "function(sroa,lower-expect),cgscc(inline<only-mandatory>,function(sroa,early-cse,simplifycfg)),globaldce,"
    "function(lower-constant-intrinsics,"
    "loop-mssa(loop-rotate,licm),loop(loop-unroll-full),sroa,early-cse<memssa>,"
    "instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-unroll<O2;no-partial;no-peeling;no-runtime;no-upperbound>,sroa,loop-mssa(licm),adce)";

std::string_view triple_of(const CpuTarget& target) {
  return target.isa == Isa::aarch64 ? "aarch64-unknown-linux-gnu" : "x86_64-unknown-linux-gnu";
}

/// Returns `own` followed by the flags that all code for `target` is compiled with.
std::vector<std::string> with_common_flags(std::vector<std::string> own, const CpuTarget& target) {
  // -O2 only tells the front end that its output will be optimised.
  own.insert(own.end(),
             {"-O2", "-w", "-ferror-limit", "5", "-fgnuc-version=4.2.1", "-relaxed-aliasing", "-ffp-contract=off",
              "-discard-value-names", "-pic-level", "2", fmt::format("-triple={}", triple_of(target))});
  if (target.isa == Isa::aarch64) {
    own.insert(own.end(), {"-target-feature", "+neon"});
  } else {
    own.insert(own.end(), {"-target-cpu", std::string(name_of(target.isa))});
  }
  // Otherwise each 16-lane operation is split in two.
  if (target.isa == Isa::x86_64_v4) own.emplace_back("-mprefer-vector-width=512");
  return own;
}

std::vector<std::string> flags_for(const CpuTarget& target) {
  return with_common_flags({"-std=c++20", "-ffreestanding", "-fno-rtti", "-fno-threadsafe-statics", "-fwrapv",
                            "-disable-lifetime-markers", fmt::format("-DJUTE_LANES={}", target.lanes)},
                           target);
}

/// The flags for the user's code. Jittor's programs were written for g++, which accepts more than Clang does by
/// default.
std::vector<std::string> user_flags_for(const CpuTarget& target) {
  return with_common_flags({"-std=gnu++17", "-fexceptions", "-fcxx-exceptions", "-funwind-tables=2",
                            "-fno-c++-static-destructors", "-fopenmp-simd", "-fno-strict-return", "-Wno-register",
                            "-Wno-c++11-narrowing", "-Wno-reserved-user-defined-literal"},
                           target);
}

const LlvmApi& llvm_api() {
  static const void* const api = companion_symbol("libjute_llvm.so", kLlvmApiSymbol);
  return *static_cast<const LlvmApi*>(api);
}

const LinkerApi& linker_api() {
  static const void* const api = companion_symbol("libjute_linker.so", kLlvmApiSymbol);
  return *static_cast<const LinkerApi*>(api);
}

}  // namespace

std::string compile(std::string_view source, const CpuTarget& target) {
  const std::vector<std::string> flags = flags_for(target);
  std::string errors;
  std::string object = llvm_api().compile(
      {.source = source, .flags = flags, .pipeline = kPipeline, .headers = template_files()}, errors);
  if (object.empty()) {
    throw CompileError(fmt::format("a kernel did not compile for {}:\n{}", name_of(target.isa), errors));
  }
  return object;
}

std::string compiler_identity(const CpuTarget& target) {
  static const auto& templates = *new std::string(templates_hash("cpu"));  // Every new Plan asks, also during the exit.
  return fmt::format("clang {} revision {}\n{}\n{}\n{}", JUTE_LLVM_VERSION, kBackEndRevision,
                     fmt::join(flags_for(target), " "), kPipeline, templates);
}

UserObject compile_user_code(std::string_view source, const CpuTarget& target, std::span<const std::string> folders,
                             std::span<const std::string> stand_ins, bool is_cuda) {
  std::vector<std::string> flags = user_flags_for(target);
  flags.insert(flags.end(), {"-iquote", "."});
  for (const std::string& folder : folders) flags.insert(flags.end(), {"-I", folder});
  // The SDK version decides which runtime calls Clang turns a launch into.
  if (is_cuda) flags.insert(flags.end(), {"-x", "cuda", "-target-sdk-version=12.0"});
  std::vector<std::string> paths;
  for (const std::string& name : stand_ins) paths.push_back("codegen_templates/custom/include/" + name);
  std::vector<TemplateFile> headers(template_files().begin(), template_files().end());
  for (const std::string& path : paths) headers.push_back({path, ""});
  UserObject result;
  std::string errors;
  result.object = llvm_api().compile({.source = source,
                                      .flags = flags,
                                      .pipeline = "default<O2>",
                                      .headers = headers,
                                      .user_stubs = &result.stubs,
                                      .user_writes = &result.writes,
                                      .triple = triple_of(target)},
                                     errors);
  if (result.object.empty()) throw CompileError(errors);
  return result;
}

std::string user_compiler_identity(const CpuTarget& target) {
  return fmt::format("clang {} revision {}\n{}\n", JUTE_LLVM_VERSION, kBackEndRevision,
                     fmt::join(user_flags_for(target), " "));
}

void* link(std::string_view object, std::string_view entry, void* (*resolve)(std::string_view name),
           const void* companion) {
  std::string errors;
  void* address = linker_api().link(object, entry, resolve, companion, errors);
  if (address == nullptr) throw CompileError(fmt::format("a kernel did not link:\n{}", errors));
  return address;
}

}  // namespace jute::jit
