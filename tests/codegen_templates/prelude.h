/// Runs snippets of kernel source, for the tests of the prelude.
#pragma once

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "codegen_templates/cpu/abi.h"
#include "jit/cpu/target.h"
#include "jit/ir/error.h"
#include "runtime/cpu/kernel_store.h"

namespace jute::testing {

/// The prelude's name for T.
template <class T>
std::string kernel_type() {
  const char family = std::is_signed_v<T> ? 'i' : 'u';
  return fmt::format("{}{}", std::is_floating_point_v<T> ? 'f' : family, 8 * sizeof(T));
}

/// A kernel whose `body` sees its words as `arguments`.
inline std::string kernel_source(const std::vector<std::string_view>& files, std::string_view body) {
  std::string source;
  for (const std::string_view file : files) source += fmt::format("#include \"codegen_templates/cpu/{}.h\"\n", file);
  return source + fmt::format(
                      "using namespace jute::kernel;\n"
                      "extern \"C\" void kernel(const Word* arguments, const Tile&, char*) {{\n{}\n}}\n",
                      body);
}

/// The host at each width, and its oldest relative, which takes the paths without masks, FMA and float16.
inline std::vector<jit::CpuTarget> runnable_targets() {
  const jit::Isa host = jit::host_isa();
  return {{host, 8}, {host, 16}, {host == jit::Isa::aarch64 ? host : jit::Isa::x86_64_v2, 4}};
}

class Snippet {
 public:
  Snippet(const std::vector<std::string_view>& files, std::string_view body, const jit::CpuTarget& target,
          const std::string& definitions = "")
      : kernel_(load_kernels(std::array{jit::KernelSource{definitions + kernel_source(files, body)}}, target).front()) {
  }

  template <class... Arguments>
  void operator()(Arguments... arguments) const {
    const std::array<abi::Word, sizeof...(arguments)> words{word_of(arguments)...};
    kernel_(words.data(), {}, nullptr);
  }

 private:
  static abi::Word word_of(const void* address) { return reinterpret_cast<abi::Word>(address); }
  static abi::Word word_of(std::int64_t number) { return number; }

  abi::Kernel kernel_;
};

/// Each of `expressions` of the vectors `x` and `y`, for every element: one row of the answer for each.
template <class Out, class In>
std::vector<std::vector<Out>> evaluate(std::vector<std::string_view> files, const std::vector<std::string>& expressions,
                                       const std::vector<In>& x, const std::vector<In>& y,
                                       const jit::CpuTarget& target) {
  std::string body = fmt::format(
      "using In = {}; using Out = {}; Out* const* out = (Out**)arguments[2];\n"
      "for (Int i = 0, n = arguments[3]; i < n; i += kLanes) {{\n"
      "const auto x = load((In*)arguments[0] + i, first_lanes(n - i));\n"
      "const auto y = load((In*)arguments[1] + i, first_lanes(n - i));\n",
      kernel_type<In>(), kernel_type<Out>());
  std::vector<std::vector<Out>> results(expressions.size(), std::vector<Out>(x.size()));
  std::vector<Out*> rows;
  for (const std::string& expression : expressions) {
    body += fmt::format("store_first(out[{}] + i, {}, n - i);\n", rows.size(), expression);
    rows.push_back(results[rows.size()].data());
  }
  files.emplace_back("memory");
  Snippet(files, body + "}", target)(x.data(), y.data(), rows.data(), static_cast<std::int64_t>(x.size()));
  return results;
}

/// Memory that ends where an unreadable page starts, so that an access past it stops the test.
template <class T>
class Fenced {
 public:
  explicit Fenced(std::int64_t count)
      : count_(count),
        page_(sysconf(_SC_PAGESIZE)),
        bytes_(((count * sizeof(T) / page_) + 2) * page_),
        start_(static_cast<char*>(mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    ensure(start_ != MAP_FAILED && mprotect(end(), page_, PROT_NONE) == 0, "a fenced array is mapped");
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(start_, bytes_); }

  T* begin() const { return end() - count_; }
  T* end() const { return reinterpret_cast<T*>(start_ + bytes_ - page_); }
  T& operator[](std::int64_t position) const { return begin()[position]; }

 private:
  std::int64_t count_;
  std::size_t page_;
  std::size_t bytes_;
  char* start_;
};

}  // namespace jute::testing
