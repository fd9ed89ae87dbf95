#include "jit/cuda/kernel_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <limits>

#include "jit/cuda/entry.h"
#include "jit/cuda/scalar_code.h"
#include "jit/ir/error.h"
#include "jit/ir/size_classes.h"
#include "jit/ir/sizes.h"

namespace jute::jit::cuda {
namespace {

/// Fewer neighbouring threads than this would waste most of each memory sector that they read.
constexpr int kLeastPartialColumns = 8;

const char* size_type_for(const FusedKernel& kernel) {
  const auto is_large = [](const KernelNest& part) { return part.nest.extents.numel() > kMostNarrowPoints; };
  return std::ranges::any_of(kernel.nests, is_large) ? "i64" : "i32";
}

BlockGrid grid_for_partials(std::int64_t parts, std::int64_t count) {
  const int down = threads_for(ceil_div(parts, 4), kThreads / threads_for(count, kLeastPartialColumns));
  const int across = kThreads / down;
  return {{std::min(ceil_div(count, across), kBlocksWanted), 1, 1}, {across, down, 1}, kThreads * sizeof(double)};
}

}  // namespace

int threads_for(std::int64_t count, int most) {
  return static_cast<int>(std::bit_ceil(static_cast<std::uint64_t>(std::clamp<std::int64_t>(count, 1, most))));
}

KernelWriter::KernelWriter(const Program& program, const FusedKernel& kernel, const CudaTarget& target)
    : program(program), kernel(kernel), target(target), builder(size_type_for(kernel)) {
  builder.need("functions");
  builder.need("memory");
  for (const KernelNest& part : kernel.nests) schedules.push_back(schedule_nest(program, kernel, part, target));
}

Code KernelWriter::phase() {
  ensure(builder.word_count() == 0, "the phase is a kernel's first word");
  return builder.word("int", {});
}

Argument KernelWriter::take_workspace(std::int64_t bytes) {
  return {std::exchange(step_.workspace_bytes, step_.workspace_bytes + round_up(bytes, kCacheLineBytes)),
          Argument::Base::workspace};
}

std::vector<Code> KernelWriter::add_partials(const std::vector<const Store*>& stores, std::int64_t parts) {
  builder.need("reduce");
  std::vector<Code> arrays;
  std::int64_t largest = 1;
  builder.branch(code("{0} == 1", phase()), LoopBuilder::kEveryAxis, [&] {
    const Code count = builder.word("Int", {parts});
    for (const Store* store : stores) {
      const Value& value = program[store->value];
      const std::string type = element_type(value.dtype) + "*";
      const Code result = builder.pointer(type, address_of(store->value));
      arrays.push_back(
          builder.pointer(type, parts > 1 ? take_workspace(parts * bytes_of(value)) : address_of(store->value)));
      builder.run(code("reduce_parts({0}, {1}, {2}, {3}, {4}, {5})", result, arrays.back(), count,
                       builder.word("Int", {value.shape.numel()}), identity_code(*store->combine, value.dtype),
                       combiner_code(*store->combine)));
      largest = std::max(largest, value.shape.numel());
    }
    builder.run(code("return"));
  });
  if (parts > 1) partials_grid_ = grid_for_partials(parts, largest);
  return arrays;
}

Step KernelWriter::finish(const BlockGrid& grid, int most_threads, int phases) && {
  auto [loops, arguments] = std::move(builder).finish();
  loops.forbids_unrolling = true;  // The schedule has already unrolled as far as pays.
  Call call{.source = source_of(loops, arguments.size(), most_threads),
            .arguments = std::move(arguments),
            .block_grid = grid};
  if (std::ranges::any_of(kernel.nests, bitcasts_half, &KernelNest::nest))
    call.source.insert(0, "#define JUTE_EXACT_HALVES\n");
  // Every form of kernel loops over the work that the grid does not cover.
  call.block_grid.blocks[0] = std::clamp<std::int64_t>(grid.blocks[0], 1, std::numeric_limits<std::int32_t>::max());
  step_.calls.push_back(std::move(call));
  for (int phase = 1; phase < (partials_grid_ ? 2 : phases); ++phase) {
    Call again = step_.calls[0];
    again.arguments[0] = {phase};
    again.block_grid = partials_grid_.value_or(again.block_grid);
    step_.calls.push_back(std::move(again));
  }
  return std::move(step_);
}

}  // namespace jute::jit::cuda
