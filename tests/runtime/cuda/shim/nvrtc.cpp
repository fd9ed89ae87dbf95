/// A stand-in for NVRTC. It compiles with jute's own Clang, and has it call the shim before each access to memory.
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <regex>
#include <utility>
#include <vector>

#include "jit/cpu/compiler.h"
#include "jit/cpu/llvm/api.h"
#include "tests/runtime/cuda/shim/cubin.h"
#include "tests/runtime/cuda/shim/refusal.h"
#include "tests/runtime/cuda/shim/symbols.h"

namespace shim {
namespace {

using Files = std::map<std::string, std::string>;

/// ThreadSanitizer's pass only inserts the calls. The shim answers them, in accesses.cpp.
constexpr std::string_view kPipeline =
    "function(sroa),always-inline,globaldce,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,sroa,"
    "loop-mssa(licm),tsan)";

constexpr const char* kTriple = "-triple=" SHIM_PROCESSOR "-unknown-linux-gnu";
constexpr std::array kFlags{"-O1",
                            "-w",
                            "-ferror-limit",
                            "5",
                            "-fgnuc-version=4.2.1",
                            "-fno-rtti",
                            "-fno-threadsafe-statics",
                            "-relaxed-aliasing",
                            "-ffp-contract=off",
                            "-fno-strict-float-cast-overflow",
                            "-discard-value-names",
                            "-disable-lifetime-markers",
                            "-fsanitize=thread,alignment,array-bounds,integer-divide-by-zero",
                            "-fsanitize-minimal-runtime",
                            "-pic-level",
                            "2",
                            kTriple};

struct Header {
  std::uint64_t stamp;
  std::int64_t sm;
  std::size_t object_bytes, source_bytes;
};

struct Program {
  std::string source;
  Files headers;
  std::string log, cubin;
};

const Files& own_headers() {
  static const Files files = [] {
    Files read;
    for (const char* name : {"hooks.h", "language.cuh", "cooperation.cuh"}) {
      std::ifstream file(std::filesystem::path(SHIM_SOURCE_FOLDER) / name);
      read[name].assign(std::istreambuf_iterator(file), {});
    }
    return read;
  }();
  return files;
}

/// It changes with all that the shim adds to a source.
std::uint64_t stamp() {
  static const std::uint64_t hash = [] {
    std::string all(kPipeline);
    for (const char* flag : kFlags) all += flag;
    for (const auto& [name, text] : own_headers()) all += text;
    return std::hash<std::string>()(all);
  }();
  return hash;
}

const jute::jit::LlvmApi& clang() {
  static const auto* const api = [] {
    Dl_info own{};
    dladdr(&kPipeline, &own);
    const auto path = std::filesystem::canonical(own.dli_fname).replace_filename("libjute_llvm.so");
    return static_cast<const jute::jit::LlvmApi*>(dlsym(dlopen(path.c_str(), RTLD_LAZY), jute::jit::kLlvmApiSymbol));
  }();
  return *api;
}

/// No macro can tell dynamic shared memory from static. Each such array becomes a name for the shim's.
std::string without_dynamic_shared_mark(std::string text) {
  constexpr std::string_view kMark = "extern __shared__";
  for (std::size_t at = 0; (at = text.find(kMark, at)) != std::string::npos;) {
    text.insert(std::min(text.find(';', at), text.size()), fmt::format(" asm(\"{}\")", kDynamicSharedSymbol));
    text.replace(at, kMark.size(), "extern");
  }
  return text;
}

std::size_t end_of_body(const std::string& text, std::size_t from) {
  std::size_t at = text.find('{', from);
  for (int depth = 0; at < text.size();) {
    depth += (text[at] == '{' ? 1 : 0) - (text[at] == '}' ? 1 : 0);
    if (++at, depth == 0) break;
  }
  return std::min(at, text.size());
}

/// Follows each kernel with its description, in its own namespace, and the source with the module's table.
std::string with_table(std::string source) {
  // Such a parameter is read where it lies. By value, every thread would copy all of it.
  source = std::regex_replace(source, std::regex(R"(__grid_constant__([^()]*[\s>])(\w+\)))"), "$1& $2");
  static const std::regex head(R"(__global__(?:\s+void|\s+__launch_bounds__\((.*?)\))+\s+(\w+)\()");
  std::string result, declarations, addresses;
  std::size_t done = 0;
  for (auto match = std::sregex_iterator(source.begin(), source.end(), head); match != std::sregex_iterator();
       ++match) {
    const std::string bounds = (*match)[1], name = (*match)[2];
    const std::size_t end = end_of_body(source, match->position());
    const std::string declaration = fmt::format("extern \"C\" const ::shim::Kernel jute_shim_kernel_{}", name);
    result += source.substr(done, end - done);
    result += fmt::format("{0} = ::shim::Launcher<{1}>::describe(\"{1}\"{2}{3});", declaration, name,
                          bounds.empty() ? "" : ", ", bounds);
    declarations += declaration + ";\n";
    addresses += fmt::format("&jute_shim_kernel_{}, ", name);
    done = end;
  }
  return fmt::format(
      "#include \"cooperation.cuh\"\n#line 1\n{}{}\nnamespace shim {{\n{}"
      "const Kernel* const kKernels[] = {{{}nullptr}};\n"
      "extern \"C\" const ModuleTable jute_shim_module{{kKernels, __start_jute_shared, __stop_jute_shared}};\n}}",
      result, source.substr(done), declarations, addresses);
}

bool compile(Program& program, std::span<const char* const> options) {
  std::vector<std::string> flags(kFlags.begin(), kFlags.end());
  Header header{.stamp = stamp()};
  for (const std::string_view option : options) {
    if (option.starts_with("--std=")) flags.emplace_back(option.substr(1));
    if (option.starts_with("-D") || option.starts_with("-U")) flags.emplace_back(option);
    if (option.starts_with("--gpu-architecture=sm_")) header.sm = std::stoi(std::string(option.substr(22)));
  }
  std::vector<jute::jit::TemplateFile> headers;
  for (const Files* files : {&own_headers(), &std::as_const(program.headers)}) {
    for (const auto& [name, text] : *files) headers.push_back({name, text});
  }
  const std::string source = with_table(without_dynamic_shared_mark(program.source));
  const std::string object =
      clang().compile({.source = source, .flags = flags, .pipeline = kPipeline, .headers = headers}, program.log);
  header.object_bytes = object.size();
  header.source_bytes = program.source.size();
  program.cubin = std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + object + program.source;
  return !object.empty();
}

}  // namespace

LoadedCubin load_cubin(const void* image) {
  Header header{};
  std::memcpy(&header, image, sizeof(header));
  require(header.stamp == stamp(), Code::kNoBinary, "this cubin is not from this version of the shim");
  const char* object = static_cast<const char*>(image) + sizeof(header);
  try {
    const void* table = jute::jit::link({object, header.object_bytes}, "jute_shim_module", resolve);
    return {static_cast<const ModuleTable*>(table), static_cast<int>(header.sm),
            std::string(object + header.object_bytes, header.source_bytes),
            header.object_bytes + (std::size_t{64} << 10)};
  } catch (const jute::jit::CompileError& error) {
    throw Refusal(Code::kNoBinary, error.what());
  }
}

#pragma GCC visibility push(default)
extern "C" {

constexpr int kLeastArchitecture = 70, kArchitectures = 60;

int nvrtcGetNumSupportedArchs(int* count) {
  *count = kArchitectures;
  return 0;
}

int nvrtcGetSupportedArchs(int* architectures) {
  for (int k = 0; k < kArchitectures; ++k) architectures[k] = kLeastArchitecture + k;
  return 0;
}

int nvrtcCreateProgram(void** program, const char* source, const char* /*name*/, int count, const char* const* texts,
                       const char* const* names) {
  auto* made = new Program{source};
  for (int header = 0; header < count; ++header)
    made->headers[names[header]] = without_dynamic_shared_mark(texts[header]);
  *program = made;
  return 0;
}

int nvrtcCompileProgram(void* program, int count, const char* const* options) {
  constexpr int kCompilationError = 6;
  return compile(*static_cast<Program*>(program), {options, static_cast<std::size_t>(count)}) ? 0 : kCompilationError;
}

int nvrtcGetProgramLogSize(void* program, std::size_t* size) {
  *size = static_cast<Program*>(program)->log.size() + 1;
  return 0;
}

int nvrtcGetProgramLog(void* program, char* log) {
  const std::string& text = static_cast<Program*>(program)->log;
  std::memcpy(log, text.c_str(), text.size() + 1);
  return 0;
}

int nvrtcGetCUBINSize(void* program, std::size_t* size) {
  *size = static_cast<Program*>(program)->cubin.size();
  return 0;
}

int nvrtcGetCUBIN(void* program, char* cubin) {
  std::ranges::copy(static_cast<Program*>(program)->cubin, cubin);
  return 0;
}

int nvrtcDestroyProgram(void** program) {
  delete static_cast<Program*>(std::exchange(*program, nullptr));
  return 0;
}
}
#pragma GCC visibility pop

}  // namespace shim
