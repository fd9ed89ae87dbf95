#include "jit/passes/memory/assign_memory.h"

#include <cstdint>
#include <optional>
#include <utility>

#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// A launch that moves more than this leaves little of its results in the last-level cache.
constexpr std::int64_t kCacheBytes = std::int64_t{30} << 20;

std::int64_t bytes_moved(const Program& program, const Traffic& traffic) {
  std::int64_t bytes = 0;
  for (const auto* values : {&traffic.reads, &traffic.writes}) {
    for (const ValueId id : *values) bytes += bytes_of(program[id]);
  }
  return bytes;
}

/// Ctrl-C may abandon the Plan during these launches, so none of them may overwrite a buffer.
void protect_buffers(const Program& program, std::span<Traffic> launches) {
  for (Traffic& traffic : launches) {
    std::erase_if(traffic.overwrites, [&](auto pair) { return program[pair.second].kind() == Kind::buffer; });
  }
}

/// A packed weight is worth keeping only if the weight outlives the Plan, and is the same part of it at every run.
void drop_passing_packing(Step& step, const Program& program) {
  if (!step.packing) return;
  const Value& weight = program[step.packing->weight.id];
  if (weight.kind() == Kind::buffer && weight.kept && step.packing->weight.multiples.empty()) return;
  const Argument instead = step.packing->workspace;
  step.packing.reset();
  if (instead.base == Argument::Base::none) step.calls.erase(step.calls.begin());
  step.each_argument([&](Argument& argument) {
    if (argument.base == Argument::Base::packed) argument = {argument.constant + instead.constant, instead.base};
  });
}

void resolve_arguments(Step& step, const Simplified& simplified, const MemoryLayout& memory,
                       std::int64_t workspace_offset, bool outgrows_caches) {
  step.each_argument([&](Argument& argument) {
    if (argument.base == Argument::Base::bypass_cache) {
      // Memory that is overwritten in place has just been read, and is in the cache anyway.
      argument = {outgrows_caches && memory.alias_roots[argument.id] == argument.id ? argument.constant : 0};
    } else if (argument.base == Argument::Base::workspace) {
      argument.constant += workspace_offset;
    } else if (argument.base == Argument::Base::faults) {
      argument.id = simplified.origin[argument.id];
    } else if (argument.base == Argument::Base::value) {
      const Location& location = memory.locations[argument.id];
      argument.constant += location.offset;
      argument.base = location.owner ? Argument::Base::value : Argument::Base::workspace;
      argument.id = location.owner ? simplified.origin[*location.owner] : 0;
    }
  });
}

std::vector<Output> outputs_of(const Simplified& simplified, const MemoryLayout& memory) {
  const auto& [program, origin] = simplified;
  std::vector<Output> outputs;
  for (ValueId id = 0; id < program.size(); ++id) {
    if (!program[id].kept || program[id].kind() == Kind::buffer) continue;
    const ValueId owner = memory.locations[id].owner.value_or(id);
    outputs.push_back({origin[id], bytes_of(program[id]), owner == id ? std::nullopt : std::optional(origin[owner])});
  }
  return outputs;
}

}  // namespace

Plan assign_memory(const Simplified& simplified, std::vector<Step> steps, std::span<Traffic> traffic,
                   const Policy& policy) {
  const Program& program = simplified.program;
  if (policy.is_interruptible) protect_buffers(program, traffic.first(interruptible_steps(steps)));
  const MemoryLayout memory = reuse_buffers(program, traffic, policy);
  for (std::size_t launch = 0; launch < steps.size(); ++launch) {
    Step& step = steps[launch];
    // A scatter that works in its base's own memory needs no copy of the base.
    if (step.copy && memory.alias_roots[step.copy->from.id] == memory.alias_roots[step.copy->to.id]) step.copy.reset();
    drop_passing_packing(step, program);
    resolve_arguments(step, simplified, memory, memory.workspace_offsets[launch],
                      bytes_moved(program, traffic[launch]) > kCacheBytes);
  }
  return {std::move(steps), outputs_of(simplified, memory), memory.arena_bytes};
}

}  // namespace jute::jit
