#include "jit/cpu/compiler.h"

#include <elf.h>

#include <algorithm>
#include <climits>
#include <cstring>
#include <set>

#include "jit/backend/templates.h"
#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute::jit {
namespace {

constexpr Isa kIsas[] = {Isa::x86_64_v2, Isa::x86_64_v3, Isa::x86_64_v4, Isa::aarch64};

void* resolve_nothing(std::string_view /*name*/) { return nullptr; }

template <class Function>
Function* build(std::string_view source, void* (*resolve)(std::string_view) = resolve_nothing) {
  return reinterpret_cast<Function*>(link(compile(source, target_for(host_isa())), "f", resolve));
}

TEST_CASE("feature levels have names and widths", "[compiler]") {
  for (const Isa isa : kIsas) CHECK(isa_named(name_of(isa)) == isa);
  CHECK(name_of(Isa::x86_64_v3) == "x86-64-v3");
  CHECK_FALSE(isa_named("znver3"));
  CHECK(target_for(Isa::x86_64_v4).lanes == 16);
  CHECK(target_for(Isa::aarch64).lanes == 4);
}

TEST_CASE("every target compiles on any host, to the same bytes each time", "[compiler]") {
  constexpr std::string_view kSource = R"(
    #include "codegen_templates/cpu/abi.h"
    using Vector = float __attribute__((ext_vector_type(JUTE_LANES)));
    extern "C" void f(Vector* x, jute::abi::Int n) { for (int i = 0; i < n; ++i) x[i] *= x[i]; })";
  std::set<std::string> objects, identities;
  for (const Isa isa : kIsas) {
    const std::string object = compile(kSource, target_for(isa));
    Elf64_Ehdr header{};
    REQUIRE(object.size() > sizeof header);
    std::memcpy(&header, object.data(), sizeof header);
    CHECK(header.e_machine == (isa == Isa::aarch64 ? EM_AARCH64 : EM_X86_64));
    CHECK(compile(kSource, target_for(isa)) == object);
    objects.insert(object);
    identities.insert(compiler_identity(target_for(isa)));
  }
  identities.insert(compiler_identity({.isa = Isa::x86_64_v3, .lanes = 16}));
  CHECK(objects.size() == 4);
  CHECK(identities.size() == 5);
  CHECK_THAT(*identities.begin(), ContainsSubstring(templates_hash("cpu")));
}

TEST_CASE("the compiler needs no PATH and no temporary folder", "[compiler]") {
  const testing::ScopedVariable path("PATH", ""), temporary("TMPDIR", "/nonexistent");
  CHECK(build<int()>(R"(extern "C" int f() { return JUTE_LANES; })")() == target_for(host_isa()).lanes);
}

TEST_CASE("signed overflow wraps, pointers alias, and products are rounded", "[compiler]") {
  CHECK_FALSE(build<bool(int)>(R"(extern "C" bool f(int x) { return x + 1 > x; })")(INT_MAX));

  int word = 0;
  CHECK(build<int(void*, void*)>(R"(extern "C" int f(int* i, float* x) { *i = 1; *x = 0; return *i; })")(&word,
                                                                                                         &word) == 0);

  const auto residual = build<float(float, float, float)>(R"(
    extern "C" float f(float a, float b, float product) { return a * b - product; })");
  CHECK(residual(3e10F, 0.3F, 3e10F * 0.3F) == 0);
}

TEST_CASE("helpers are inlined and constant loops unrolled", "[compiler]") {
  // The object links only if the optimiser has proved that `missing` is never called.
  const auto sum = build<int()>(R"(
    extern "C" int missing();
    template <class Term> int sum(Term term) {
      int tile[6][2];
      for (int i = 0; i < 6; ++i) for (int j = 0; j < 2; ++j) tile[i][j] = term(i + j);
      int total = 0;
      #pragma unroll
      for (int k = 0; k < 600; ++k) total += tile[k / 2 % 6][k % 2];
      return total;
    }
    extern "C" int f() { return sum([](int x) { return 2 * x; }) == 3600 ? 1 : missing(); })");
  CHECK(sum() == 1);
}

TEST_CASE("a faulty source gives the compiler's own message", "[compiler]") {
  const CpuTarget host = target_for(host_isa());
  CHECK_THROWS_WITH(compile("\nint f() { return nonsense; }", host),
                    ContainsSubstring("kernel.cpp:2:18: error: use of undeclared identifier 'nonsense'"));
  CHECK_THROWS_WITH(compile("#include <stdio.h>", host), ContainsSubstring("'stdio.h' file not found"));
  CHECK_THROWS_WITH(compile(R"(void f() { asm("nonsense"); })", host), ContainsSubstring("nonsense"));
  CHECK(build<int()>(R"(extern "C" int f() { return 7; })")() == 7);
}

TEST_CASE("an object may call only what the resolver offers", "[compiler]") {
  constexpr std::string_view kSource = R"(extern "C" int getpid(); extern "C" int f() { return getpid() + 1; })";
  CHECK_THROWS_WITH(build<int()>(kSource), ContainsSubstring("getpid"));
  const auto resolve = [](std::string_view /*name*/) { return reinterpret_cast<void*>(+[] { return 41; }); };
  CHECK(build<int()>(kSource, resolve)() == 42);
  CHECK_THROWS_AS(link("no object", "f", resolve), CompileError);
  CHECK_THROWS_AS(build<int()>("int g;"), CompileError);
}

}  // namespace
}  // namespace jute::jit
