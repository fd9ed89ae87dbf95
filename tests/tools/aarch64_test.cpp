// Kernels that jute-cache prewarms for aarch64 run under qemu-user, inside a program that needs no C library.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <map>

#include "cache/files.h"
#include "jit/backend/kernel_cache.h"
#include "jit/backend/kernel_memo.h"
#include "jit/cpu/compiler.h"
#include "jit/planner.h"
#include "ops/core/elementwise.h"
#include "ops/linalg/matmul.h"
#include "ops/nn/activation.h"
#include "ops/nn/attention.h"
#include "ops/nn/convolution.h"
#include "ops/nn/normalization.h"
#include "ops/random/random.h"
#include "runtime/data.h"
#include "runtime/process/lock.h"
#include "runtime/sync/manifest_writer.h"
#include "runtime/sync/snapshot.h"
#include "tests/catch.h"
#include "tests/sandbox.h"

namespace jute {
namespace {

namespace fs = std::filesystem;

/// The program reads its memory from stdin, runs the calls, and writes the memory to stdout.
constexpr std::string_view kHarness = R"(
#include "codegen_templates/cpu/abi.h"
using namespace jute::abi;
alignas(4096) char memory[{bytes}], scratch[1 << 22];
extern "C" {{
{declarations}
void* memcpy(void* to, const void* from, unsigned long count) {{
  for (unsigned long i = 0; i < count; ++i) ((char*)to)[i] = ((const char*)from)[i];
  return to;
}}
void* memset(void* to, int byte, unsigned long count) {{
  for (unsigned long i = 0; i < count; ++i) ((char*)to)[i] = byte;
  return to;
}}
}}
[[gnu::noinline]] Int system_call(Int number, Int a, Int b, Int c) {{
  register Int x8 asm("x8") = number, x0 asm("x0") = a, x1 asm("x1") = b, x2 asm("x2") = c;
  asm volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2) : "memory");
  return x0;
}}
[[gnu::noinline]] void run(Kernel kernel, const Word* words, Int rows, Int height, Int columns, Int width) {{
  for (Int row = 0; row < rows; row += height) {{
    for (Int column = 0; column < columns; column += width) {{
      const Int row_end = row + height < rows ? row + height : rows;
      const Int column_end = column + width < columns ? column + width : columns;
      kernel(words, {{row, row_end, column, column_end, row / height, column / width}}, scratch);
    }}
  }}
}}
extern "C" void _start() {{
  system_call(63, 0, (Int)memory, sizeof memory);
{calls}
  system_call(64, 1, (Int)memory, sizeof memory);
  system_call(93, 0, 0, 0);
}}
)";

void shell(const fs::path& folder, const std::string& command) {
  INFO(command);
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are the test's own.
  REQUIRE(std::system(fmt::format("cd '{}' && {}", folder.native(), command).c_str()) == 0);
}

/// The work that a pending Var needs, for AArch64.
class Emulation {
 public:
  explicit Emulation(const Var& result) {
    const GraphLock lock;
    const Snapshot snapshot(std::array{result.node()});
    jit::KernelMemo memo;
    plan_ = make_plan(snapshot.program(), {.target = target_}, memo);
    arguments_ = snapshot.arguments();
    reserve(plan_.arena_bytes);
    for (const Node* node : snapshot.nodes()) {
      const std::int64_t bytes = node->shape.numel() * size_of(node->dtype);
      offsets_.push_back(reserve(bytes));
      if (node->storage) std::memcpy(&memory_[offsets_.back()], node->storage->data(), bytes);
    }
    for (const jit::Output& output : plan_.outputs)
      offsets_[output.value] = offsets_[output.donor.value_or(output.value)];
    result_offset_ = offsets_[result.node()->value_id];
  }

  /// With the kernels of the cache in `folder`.
  std::vector<float> run(const fs::path& folder, std::size_t count) {
    std::string declarations;
    for (const auto& [source, compile_cost] : sources_of(plan_)) {
      const std::string name = fmt::format("kernel_{}", names_.size());
      const std::string blob = cache::BlobStore(folder).get(jit::compiler_for(target_).key_of(source)).value();
      testing::write_file(folder / (name + ".o"), jit::decode_kernel(blob)->binary);
      shell(folder, fmt::format("llvm-objcopy-19 --redefine-sym kernel={0} {0}.o", name));
      declarations += fmt::format("void {}(const Word*, const Tile&, char*);\n", name);
      names_[source] = name;
    }
    const std::string harness = fmt::format(kHarness, fmt::arg("bytes", memory_.size()),
                                            fmt::arg("declarations", declarations), fmt::arg("calls", calls()));
    testing::write_file(folder / "harness.o", jit::compile(harness, target_));
    testing::write_file(folder / "before", memory_);
    shell(folder, "ld.lld-19 -static *.o -o program && qemu-aarch64 ./program <before >after");

    std::vector<float> values(count);
    std::memcpy(values.data(), &cache::read_file(folder / "after", memory_.size()).at(result_offset_), count * 4);
    return values;
  }

 private:
  std::int64_t reserve(std::int64_t bytes) {
    const std::size_t place = memory_.size();
    memory_.resize(place + ((bytes + 127) / 64 * 64));
    return static_cast<std::int64_t>(place);
  }

  std::string word(const jit::Argument& argument, const jit::Step& step) const {
    std::int64_t number = argument.constant;
    for (const auto& [source, factor] : argument.multiples) number += arguments_[source] * factor;
    switch (argument.base) {
      case jit::Argument::Base::value: return fmt::format("(Word)memory + {}", offsets_[argument.id] + number);
      case jit::Argument::Base::workspace: return fmt::format("(Word)memory + {}", number);
      case jit::Argument::Base::kernel: return "(Word)" + names_.at(step.epilogue);
      default: return std::to_string(number);
    }
  }

  std::string calls() const {
    std::string text;
    for (const jit::Step& step : plan_.steps) {
      REQUIRE((!step.copy && step.partial_reductions.empty()));
      const bool packs_as_it_goes = step.packing && step.packing->workspace.base == jit::Argument::Base::none;
      for (const jit::Call& call : std::span(step.calls).subspan(packs_as_it_goes ? 1 : 0)) {
        text += "{ const Word words[] = {";
        for (const jit::Argument& argument : call.arguments) text += word(argument, step) + ", ";
        text += fmt::format("}}; run({}, words, {}, {}, {}, {}); }}\n", names_.at(call.source), call.grid.rows,
                            call.grid.tile_rows, call.grid.columns, call.grid.tile_columns);
      }
    }
    return text;
  }

  const jit::CpuTarget target_ = jit::target_for(jit::Isa::aarch64);
  jit::Plan plan_;
  std::vector<std::int64_t> arguments_, offsets_;
  std::int64_t result_offset_;
  /// The arena, then each value.
  std::string memory_;
  std::map<std::string_view, std::string> names_;
};

Var noise(const Shape& shape) {
  Var var = randn(shape).stopped();
  read(var);
  return var;
}

TEST_CASE("kernels prewarmed for aarch64 give the host's answers under qemu", "[aarch64]") {
  const Var image = noise({2, 3, 9, 13}), filter = noise({6, 3, 3, 3}), weight = noise({19, 11}), bias = noise({19});
  const Var tokens = gelu(linear(relu(conv(image, filter)) * 0.2, weight, bias));
  const Var normed = layer_norm(tokens, {19});
  const Var result = softmax(tanh(scaled_dot_product_attention(normed, normed, tokens)) * 3, {-1});
  Emulation emulation(result);

  const testing::TemporaryFolder folder;
  const ManifestWriter recording(folder.path() / "model.json");
  const std::shared_ptr<const void> expected = read(result);
  const fs::path program = fs::canonical("/proc/self/exe").replace_filename("jute-cache");
  shell(folder.path(), fmt::format("'{}' prewarm model.json --target aarch64 --cache-dir . >log", program.native()));

  const std::vector<float> values = emulation.run(folder.path(), result.numel());
  int wrong = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const float wanted = static_cast<const float*>(expected.get())[i];
    wrong += std::abs(values[i] - wanted) < 1e-3 * wanted ? 0 : 1;
  }
  CHECK(values.size() == 2 * 6 * 7 * 19);
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace jute
