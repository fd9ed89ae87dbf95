#include "jit/cuda/entry.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <span>

#include "jit/ir/error.h"

namespace jute::jit::cuda {
namespace {

constexpr std::string_view kBodyEnd = "}  // namespace jute::kernel\n";
/// A kernel's parameters may take 4 KB.
constexpr int kWordsOfATable = 512;
/// From CUDA 12.1 on, parameters may take 32,764 bytes. Only kernels of hundreds of operands pass 4 KB.
constexpr std::size_t kMostWordsOfOneRun = 4095;

std::string entry(std::size_t words, int most_threads, std::string_view statements) {
  // Without the 1 in the launch bounds, the assembler would spill registers so that two of the largest blocks fit.
  return fmt::format(
      "\nextern \"C\" __global__ void __launch_bounds__({}{})\n"
      "kernel(const __grid_constant__ jute::kernel::Words<{}> arguments) {{\n{}}}\n",
      most_threads, most_threads > 256 ? ", 1" : "", words, statements);
}

/// Returns one Call that runs all of `calls`. Its words are the table that find_run in table.cuh reads.
Call table_of(std::span<Call> calls, std::size_t capacity, const std::string& source) {
  Call table{.source = source, .block_grid = calls[0].block_grid};
  std::int64_t blocks = 0;
  for (std::size_t run = 0; run <= capacity; ++run) {
    table.arguments.push_back({blocks});
    if (run >= calls.size()) continue;
    blocks +=
        std::min<std::int64_t>(calls[run].block_grid.blocks[0], std::numeric_limits<std::int32_t>::max() / capacity);
  }
  table.block_grid.blocks[0] = blocks;
  for (Call& call : calls) std::ranges::move(call.arguments, std::back_inserter(table.arguments));
  table.arguments.resize(kWordsOfATable);
  return table;
}

}  // namespace

std::string source_of(const Loops& body, std::size_t words, int most_threads) {
  verify(body);
  if (words > kMostWordsOfOneRun) {
    throw ValueError("a fused kernel has too many operands for CUDA; sync some of them first");
  }
  std::string source;
  for (const std::string_view prelude : body.preludes) {
    source += fmt::format("#include \"codegen_templates/cuda/{}.cuh\"\n", prelude);
  }
  source += "\nnamespace jute::kernel {\nJUTE_INLINE void body(const Word* arguments, u32 block, u32 blocks) {\n";
  source.append(to_string(body)).append("}\n").append(kBodyEnd);
  return source + entry(words, most_threads, "  jute::kernel::body(arguments.words, blockIdx.x, gridDim.x);\n");
}

std::vector<Call> share_launches(std::vector<Call> calls) {
  const std::size_t words = calls[0].arguments.size();
  const std::size_t capacity = (kWordsOfATable - 1) / (words + 1);
  if (calls.size() < 2 || capacity < 2) return calls;

  const std::string_view single = calls[0].source;
  const std::string source = fmt::format(
      "#include \"codegen_templates/cuda/table.cuh\"\n{}{}{}", single.substr(0, single.rfind(kBodyEnd)), kBodyEnd,
      entry(kWordsOfATable, calls[0].block_grid.threads[0],
            fmt::format("  const auto run = jute::kernel::find_run<{}, {}>(arguments.words);\n"
                        "  jute::kernel::body(run.arguments, run.block, run.blocks);\n",
                        capacity, words)));
  std::vector<Call> tables;
  for (std::size_t first = 0; first < calls.size(); first += capacity) {
    tables.push_back(
        table_of(std::span(calls).subspan(first, std::min(capacity, calls.size() - first)), capacity, source));
  }
  return tables;
}

}  // namespace jute::jit::cuda
