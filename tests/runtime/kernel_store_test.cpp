#include "runtime/cpu/kernel_store.h"

#include <fmt/core.h>

#include <array>

#include "runtime/process/flags.h"
#include "runtime/process/stats.h"
#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute {
namespace {

/// Kernels stay loaded, so each test uses numbers of its own.
std::string source_writing(int number) {
  return fmt::format(R"(
    #include "codegen_templates/cpu/abi.h"
    extern "C" void kernel(const jute::abi::Word* arguments, const jute::abi::Tile&, char* scratch) {{
      __builtin_memset(scratch, {}, arguments[0]);
    }})",
                     number);
}

std::vector<int> load_and_run(std::initializer_list<std::string> texts) {
  std::vector<jit::KernelSource> sources;
  for (const std::string& text : texts) sources.push_back({text});
  std::vector<int> numbers;
  for (const abi::Kernel kernel : load_kernels(sources, jit::target_for(jit::host_isa()))) {
    alignas(64) std::array<char, 64> scratch{};
    const abi::Word length = scratch.size();
    kernel(&length, {}, scratch.data());
    numbers.push_back(scratch.back());
  }
  return numbers;
}

struct EmptyCache {
  EmptyCache() = default;
  EmptyCache(const EmptyCache&) = delete;
  EmptyCache& operator=(const EmptyCache&) = delete;
  ~EmptyCache() { flags().forbid_compile = false; }

  [[nodiscard]] std::int64_t compiled() const { return stats().kernels_compiled - compiled_before; }
  [[nodiscard]] std::int64_t hits() const { return stats().cache_hits - hits_before; }

  testing::TemporaryFolder folder;
  testing::ScopedVariable variable{"JUTE_CACHE_DIR", folder.path().c_str()};
  std::int64_t compiled_before = stats().kernels_compiled, hits_before = stats().cache_hits;
};

bool compile_in_another_process(int number) {
  return testing::holds_in_child([&] { return load_and_run({source_writing(number)}) == std::vector{number}; });
}

TEST_CASE_METHOD(EmptyCache, "each distinct source is compiled once", "[kernel_store]") {
  CHECK(load_and_run({source_writing(1), source_writing(2), source_writing(1)}) == std::vector{1, 2, 1});
  CHECK(load_and_run({source_writing(3), source_writing(2)}) == std::vector{3, 2});
  CHECK(compiled() == 3);
  CHECK(hits() == 0);
}

TEST_CASE_METHOD(EmptyCache, "a second process compiles nothing", "[kernel_store]") {
  REQUIRE(compile_in_another_process(10));
  flags().forbid_compile = true;
  CHECK(load_and_run({source_writing(10), source_writing(10)}) == std::vector{10, 10});
  CHECK(compiled() == 0);
  CHECK(hits() == 1);
  CHECK_THROWS_WITH(load_and_run({source_writing(11)}),
                    ContainsSubstring("forbid_compile") && ContainsSubstring(folder.path().native()));
}

TEST_CASE_METHOD(EmptyCache, "a damaged kernel is compiled again", "[kernel_store]") {
  REQUIRE(compile_in_another_process(20));
  for (const auto& file : std::filesystem::directory_iterator(folder.path())) {
    std::filesystem::resize_file(file, file.file_size() / 2);
  }
  CHECK(load_and_run({source_writing(20)}) == std::vector{20});
  CHECK(compiled() == 1);
}

TEST_CASE_METHOD(EmptyCache, "kernels run without a usable cache folder", "[kernel_store]") {
  testing::write_file(folder.path() / "file", "");
  const testing::ScopedVariable unusable("JUTE_CACHE_DIR", (folder.path() / "file").c_str());
  CHECK(load_and_run({source_writing(30)}) == std::vector{30});
}

TEST_CASE_METHOD(EmptyCache, "one faulty source does not cost the others their work", "[kernel_store]") {
  CHECK_THROWS_WITH(load_and_run({source_writing(40), "nonsense", source_writing(41)}), ContainsSubstring("nonsense"));
  flags().forbid_compile = true;
  CHECK(load_and_run({source_writing(40), source_writing(41)}) == std::vector{40, 41});
}

}  // namespace
}  // namespace jute
