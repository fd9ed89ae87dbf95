#include <algorithm>
#include <cstdint>
#include <numeric>
#include <set>

#include "jit/cpu/compiler.h"
#include "jit/ir/primitives.h"
#include "tests/catch.h"
#include "tests/codegen_templates/prelude.h"
#include "tests/codegen_templates/symbols.h"

namespace jute::testing {
namespace {

/// Compared with, so that a failure lists the symbols.
const std::vector<std::string> kNothing;

/// Every primitive that takes `type`, and every conversion from it.
std::string arithmetic_of(std::string_view type) {
  const bool floating = type.front() == 'f';
  std::string body = fmt::format("{{ {0}* p = ({0}*)arguments[0]; const auto x = load(p), y = load(p + 16);\n", type);
  for (const Primitive& row : kPrimitives) {
    const bool integers_only = row.typing == Typing::integer || row.typing == Typing::bits;
    if (row.arity > 2 || row.id == Prim::checked_index || (floating ? integers_only : row.typing == Typing::floating)) {
      continue;
    }
    const std::string value = fmt::format(fmt::runtime(row.source), "x", "y");
    body += fmt::format("store({}p + {}, {});\n", row.typing == Typing::comparison ? "(b8*)" : "",
                        16 * static_cast<int>(row.id), value);
  }
  int word = 0;
  for (const std::string_view to : {"u8", "i32", "u32", "i64", "u64", "f32", "f64"}) {
    body += fmt::format("store(({0}*)arguments[{1}], convert<Vector<{0}>>(x));\n", to, ++word);
  }
  body += fmt::format("store(p, reinterpret<{0}, u{1}>(reinterpret<u{1}, {0}>(x)));\n", type, type.substr(1));
  if (floating) body += "store((f16*)p, round_float16(x)); store((bf16*)p + 16, round_bfloat16(y));\n";
  return body + "}\n";
}

std::string accesses_of(std::string_view type) {
  return fmt::format(
      "{{ {0}* p = ({0}*)arguments[0]; const Int n = arguments[1]; const Bool live = first_lanes(n);\n"
      "store_first(p, load(p + n, live), n); stream(p + n, load_strided(p, 3)); store_one(p, load_one(p + n));\n"
      "store_strided(p, n, gather(p, load((i32*)p), live), live); transpose_tile(p, n, p + n, n, n, n); }}\n",
      type);
}

TEST_CASE("the prelude compiles for every target, and calls only what jute registers", "[prelude]") {
  std::set<std::string_view> files{"half", "gather", "transpose"};
  for (const Primitive& row : kPrimitives) files.insert(row.prelude);
  std::string body =
      "const U64 x = load((u64*)arguments[0]); const I64 i = load((i64*)arguments[1]);\n"
      "store((u64*)arguments[0], philox(x, x, x)); finish_streaming();\n"
      "store((i64*)arguments[1], checked_index(i, i >> 3, first_lanes(arguments[2]), (Fault*)arguments[3], 0));\n";
  for (const std::string_view type : {"i8", "u16", "i32", "u64", "f32", "f64"}) body += arithmetic_of(type);
  for (const std::string_view type : {"b8", "f16", "f32", "i64"}) body += accesses_of(type);
  const std::string source = kernel_source({files.begin(), files.end()}, body);

  const auto isa = GENERATE(jit::Isa::x86_64_v2, jit::Isa::x86_64_v3, jit::Isa::x86_64_v4, jit::Isa::aarch64);
  CAPTURE(name_of(isa));
  const std::set<std::string> needed = undefined_symbols(jit::compile(source, jit::target_for(isa)));
  CHECK(needed.contains("jute_sin_f32"));
  CHECK(unregistered(needed) == kNothing);
}

TEST_CASE("with exact halves, every 16-bit pattern survives a load and a store", "[prelude]") {
  const std::string definitions = "#define JUTE_EXACT_HALVES\n";
  const std::string body = fmt::format(
      "for (Int i = 0; i < 65536; i += kLanes) {{\n"
      "store(({0}*)arguments[1] + i, reinterpret<{0}, u16>(load((u16*)arguments[0] + i)));\n"
      "store((u16*)arguments[2] + i, reinterpret<u16, {0}>(load(({0}*)arguments[0] + i))); }}",
      GENERATE("f16", "bf16"));
  std::vector<std::uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  for (const jit::CpuTarget& target : runnable_targets()) {
    std::vector<std::uint16_t> stored(patterns.size()), loaded(patterns.size());
    Snippet({"half"}, body, target, definitions)(patterns.data(), stored.data(), loaded.data());
    CAPTURE(name_of(target.isa), target.lanes, body);
    CHECK(std::ranges::equal(stored, patterns));
    CHECK(std::ranges::equal(loaded, patterns));
  }
  const std::string object =
      jit::compile(definitions + kernel_source({"half"}, body), jit::target_for(jit::Isa::aarch64));
  CHECK(unregistered(undefined_symbols(object)) == kNothing);
}

TEST_CASE("heavy kernels compile for other targets, and call only what jute registers", "[prelude]") {
  const auto isa = GENERATE(jit::Isa::x86_64_v4, jit::Isa::aarch64);
  const std::vector<std::pair<std::string_view, std::string_view>> kernels{
      {"matmul/matmul", "Matmul<bf16>"},
      {"convolution/few_channels", "FewChannels<f32>"},
      {"convolution/few_outputs", "FewOutputs<f32, 4>"},
      {"convolution/convolution", "Convolution<f64>"},
      {"convolution/depthwise", "Depthwise<f16, 2>"},
      {"convolution/winograd", "Winograd<f32>"},
      {"attention/attention", "Attention<f64>"},
      {"attention/attention_gradient", "AttentionGradient<f32>"}};
  for (const auto& [file, type] : kernels) {
    const std::string source = kernel_source(
        {fmt::format("heavy/{}", file)}, fmt::format("((const {}*)arguments)->run(arguments[0], ({}*)arguments[1]);",
                                                     type, type.ends_with("f64>") ? "f64" : "f32"));
    INFO(name_of(isa) << " " << type);
    CHECK(unregistered(undefined_symbols(jit::compile(source, jit::target_for(isa)))) == kNothing);
  }
}

}  // namespace
}  // namespace jute::testing
