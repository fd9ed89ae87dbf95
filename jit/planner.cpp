#include "jit/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include "jit/backend/kernel_memo.h"
#include "jit/cpu/heavy/heavy.h"
#include "jit/cuda/entry.h"
#include "jit/cuda/heavy/heavy.h"
#include "jit/ir/error.h"
#include "jit/launch_summary.h"
#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/limits.h"
#include "jit/passes/memory/repeated_products.h"
#include "jit/passes/memory/reuse_buffers.h"
#include "jit/passes/rewrite/join_products.h"
#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {
namespace {

/// A kernel joins a launch of its own form at most this far back. Farther, its results would take memory too early.
constexpr int kLaunchesLookedBack = 4;
/// A launch that moves more than this leaves little of its results in the last-level cache.
constexpr std::int64_t kCacheBytes = std::int64_t{20} << 20;

/// The Steps of a Plan before memory is placed.
struct Launches {
  std::vector<Step> steps;
  std::vector<Traffic> traffic;
  /// The places in Fusion::kernels of each Step's kernels.
  std::vector<std::vector<std::size_t>> kernels;
};

Policy policy_of(const PlanOptions& options) { return {options.fuse, is_cuda(options.target)}; }

Simplified prepare(const Program& program, const Policy& policy) {
  Simplified simplified = simplify(program, policy);
  return policy.fuse && !policy.for_gpu ? join_products(std::move(simplified)) : simplified;
}

View view_of(const Program& program, const Shape& shape, const StridedOperand& operand) {
  View view{launch_part(operand.address, size_of(program[operand.base].dtype)), shape, {}};
  view.address.base = Argument::Base::value;
  view.address.id = operand.base;
  for (int axis = 0; axis < shape.rank(); ++axis) view.strides.push_back(operand.address.factor_of(axis));
  return view;
}

/// The convolution kernels see a weight as [kernel..., C, O], wherever it lies.
void turn_weight(View& weight) {
  const auto turn = [](auto& axes) {
    std::swap(axes[0], axes[1]);
    std::rotate(axes.begin(), axes.begin() + 2, axes.end());
  };
  turn(weight.shape);
  turn(weight.strides);
}

HeavyNode heavy_node(const Program& program, const Fusion& fusion, ValueId id) {
  const Value& value = program[id];
  HeavyNode node{value.operation,
                 program[value.operands[0]].dtype,
                 {},
                 view_of(program, value.shape, {id, flatten(coordinates_of(value.shape), value.shape)}),
                 {}};
  for (int position = 0; position < value.operands.size(); ++position) {
    node.operands.push_back(
        view_of(program, program[value.operands[position]].shape, fusion.roots().heavy_operands.at(id)[position]));
  }
  if (value.kind() == Kind::convolution || value.kind() == Kind::convolution_image_gradient) {
    turn_weight(node.operands[1]);
  }
  if (value.kind() == Kind::convolution_weight_gradient) turn_weight(node.result);
  return node;
}

/// The epilogue is a kernel of its own, unless a library takes it over.
Step emit_heavy_on_cuda(const Program& program, const Fusion& fusion, const Kernel& kernel, const HeavyNode& node,
                        const PlanOptions& options, KernelMemo& memo) {
  Step step = schedule_heavy_on_cuda(node, options.use_tensorcore);
  if (kernel.nests.empty()) return step;
  Step epilogue = memo.emit(program, kernel, options.target, options.threads);
  ensure(epilogue.workspace_bytes == 0, "an epilogue has no workspace");
  std::ranges::move(epilogue.calls, std::back_inserter(step.calls));
  const Group& group = fusion.groups()[&kernel - fusion.kernels().data()];
  if (!group[0].escapes) offer_epilogue_to_library(step, program, kernel);
  return step;
}

Step emit_heavy(const Program& program, const Fusion& fusion, const Kernel& kernel, ValueId id, Repetition repetition,
                const PlanOptions& options, KernelMemo& memo) {
  HeavyNode node = heavy_node(program, fusion, id);
  if (is_cuda(options.target)) return emit_heavy_on_cuda(program, fusion, kernel, node, options, memo);
  node.repetition = repetition;
  Step step;
  if (!kernel.nests.empty()) {
    Call epilogue =
        std::move(memo.emit(program, kernel, std::get<CpuTarget>(options.target), options.threads).calls[0]);
    step.epilogue = std::move(epilogue.source);
    node.epilogue = {std::move(epilogue.arguments)};
  }
  HeavySchedule schedule = schedule_heavy(node, std::get<CpuTarget>(options.target), options.threads);
  step.calls = std::move(schedule.calls);
  step.in_sequence = true;
  step.workspace_bytes = schedule.workspace_bytes;
  return step;
}

Step emit_step(const Program& program, const Fusion& fusion, const Kernel& kernel, Repetition repetition,
               const PlanOptions& options, KernelMemo& memo) {
  if (kernel.heavy) return emit_heavy(program, fusion, kernel, *kernel.heavy, repetition, options, memo);
  Step step = memo.emit(program, kernel, options.target, options.threads);
  if (kernel.nests[0].nest.scatter) {
    const ValueId id = kernel.writes[0];
    step.copy = {
        {0, Argument::Base::value, program[id].operands[1]}, {0, Argument::Base::value, id}, bytes_of(program[id])};
  }
  return step;
}

bool can_share_a_launch(const Step& step) { return !step.in_sequence && !step.copy && step.workspace_bytes == 0; }

/// Independent kernels of one form, such as an optimizer's updates, become one launch.
Launches emit_launches(const Program& program, const Fusion& fusion, const PlanOptions& options, KernelMemo& memo) {
  check_limits(program, fusion);
  Launches launches;
  std::vector<int> ready_after(program.size(), -1);
  const std::vector<Repeat> repeats = repeated_products(program, fusion, policy_of(options));
  std::vector<int> launch_of;
  for (std::size_t number = 0; number < fusion.kernels().size(); ++number) {
    const Kernel& kernel = fusion.kernels()[number];
    const Repeat& repeat = repeats[number];
    Step step = emit_step(program, fusion, kernel, repeat.repetition, options, memo);

    const int end = static_cast<int>(launches.steps.size());
    int launch = options.fuse && can_share_a_launch(step) ? std::max(end - kLaunchesLookedBack, 0) : end;
    for (const ValueId id : kernel.reads) launch = std::max(launch, ready_after[id] + 1);
    while (launch < end && !(can_share_a_launch(launches.steps[launch]) &&
                             launches.steps[launch].calls[0].source == step.calls[0].source)) {
      ++launch;
    }
    launch_of.push_back(launch);
    if (launch == end) {
      launches.traffic.push_back({{}, {}, {}, step.workspace_bytes});
      if (repeat.repetition == Repetition::later) {
        launches.traffic.back().workspace_from = launch_of[repeat.first_kernel];
      }
      launches.kernels.emplace_back();
      launches.steps.push_back(std::move(step));
    } else {
      launches.steps[launch].calls.push_back(std::move(step.calls[0]));
    }

    Traffic& traffic = launches.traffic[launch];
    std::ranges::copy(kernel.reads, std::back_inserter(traffic.reads));
    std::ranges::copy(kernel.writes, std::back_inserter(traffic.writes));
    std::ranges::copy(kernel.overwrites, std::back_inserter(traffic.overwrites));
    launches.kernels[launch].push_back(number);
    for (const ValueId id : kernel.writes) ready_after[id] = launch;
  }
  for (Step& step : launches.steps) {
    if (is_cuda(options.target) && can_share_a_launch(step)) step.calls = cuda::share_launches(std::move(step.calls));
  }
  return launches;
}

std::int64_t bytes_moved(const Program& program, const Traffic& traffic) {
  std::int64_t bytes = 0;
  for (const auto* values : {&traffic.reads, &traffic.writes}) {
    for (const ValueId id : *values) bytes += bytes_of(program[id]);
  }
  return bytes;
}

/// Puts each value's home in the place of its name, and names as the first Program does what is left.
Plan place_in_memory(const Simplified& simplified, const Policy& policy, Launches launches) {
  const auto& [program, origin] = simplified;
  // Ctrl-C may abandon these launches.
  for (Traffic& traffic : std::span(launches.traffic).first(policy.for_gpu ? 0 : interruptible_steps(launches.steps))) {
    std::erase_if(traffic.overwrites,
                  [&](auto pair) { return simplified.program[pair.second].kind() == Kind::buffer; });
  }
  const MemoryLayout memory = reuse_buffers(program, launches.traffic, policy);
  Plan plan{std::move(launches.steps), {}, memory.arena_bytes};
  for (std::size_t launch = 0; launch < plan.steps.size(); ++launch) {
    const bool outgrows_caches = bytes_moved(program, launches.traffic[launch]) > kCacheBytes;
    const auto place = [&](Argument& argument) {
      if (argument.base == Argument::Base::streams) {
        // Memory that is overwritten in place has just been read, and is in the cache anyway.
        argument = {outgrows_caches && memory.lines[argument.id] == argument.id ? argument.constant : 0};
      } else if (argument.base == Argument::Base::workspace) {
        argument.constant += memory.workspace_offsets[launch];
      } else if (argument.base == Argument::Base::faults) {
        argument.id = simplified.origin[argument.id];
      } else if (argument.base == Argument::Base::value) {
        const Home& home = memory.homes[argument.id];
        argument.constant += home.offset;
        argument.base = home.owner ? Argument::Base::value : Argument::Base::workspace;
        argument.id = home.owner ? simplified.origin[*home.owner] : 0;
      }
    };
    Step& step = plan.steps[launch];
    if (step.copy && memory.lines[step.copy->from.id] == memory.lines[step.copy->to.id]) step.copy.reset();
    step.each_argument(place);
  }
  for (ValueId id = 0; id < program.size(); ++id) {
    if (!program[id].kept || program[id].kind() == Kind::buffer) continue;
    const ValueId owner = memory.homes[id].owner.value_or(id);
    plan.outputs.push_back(
        {origin[id], bytes_of(program[id]), owner == id ? std::nullopt : std::optional(origin[owner])});
  }
  return plan;
}

std::string describe_kernel(const Program& program, const Fusion& fusion, std::size_t number, Depth depth) {
  const Kernel& kernel = fusion.kernels()[number];
  std::string text;
  for (const Member& member : fusion.groups()[number]) {
    const ValueId id = member.stage->value;
    text += fmt::format("//   {}\n", to_string(program, id));
    if (std::ranges::count(kernel.writes, id) == 0) continue;
    text += fmt::format("//     stored because {}\n", explain(fusion.roots().reasons[id]));
    if (!member.boundary.empty()) text += fmt::format("//     not fused further because {}\n", member.boundary);
  }
  for (const KernelNest& part : kernel.nests) {
    if (depth == Depth::every_stage) text += fmt::format("/*\n{}*/\n", to_string(part.nest));
  }
  return text;
}

}  // namespace

Plan make_plan(const Program& program, const PlanOptions& options, KernelMemo& memo) {
  verify(program);
  const Simplified simplified = prepare(program, policy_of(options));
  const Fusion fusion(simplified.program, policy_of(options));
  return place_in_memory(simplified, policy_of(options), emit_launches(simplified.program, fusion, options, memo));
}

std::vector<Outline> outline_plan(const Program& program, const PlanOptions& options) {
  const Simplified simplified = prepare(program, policy_of(options));
  const Fusion fusion(simplified.program, policy_of(options));
  KernelMemo memo;
  std::vector<Outline> outlines;
  for (const Traffic& traffic : emit_launches(simplified.program, fusion, options, memo).traffic) {
    outlines.push_back(outline_of(simplified, traffic.reads, traffic.writes));
  }
  return outlines;
}

std::string describe_plan(const Program& program, const PlanOptions& options, Depth depth) {
  verify(program);
  const Program simplified = prepare(program, policy_of(options)).program;
  const Fusion fusion(simplified, policy_of(options));
  KernelMemo memo;
  const Launches launches = emit_launches(simplified, fusion, options, memo);

  const std::size_t count = launches.steps.size();
  std::string text = fmt::format("// {} kernel{} for {}\n", count, count == 1 ? "" : "s", name_of(options.target));
  if (depth == Depth::every_stage) {
    text += fmt::format("/* Recorded:\n{}\nSimplified:\n{}*/\n", to_string(program), to_string(simplified));
  }
  std::map<std::string_view, std::size_t> first_shown;
  for (std::size_t launch = 0; launch < count; ++launch) {
    text += fmt::format("\n// Kernel {} computes\n", launch + 1);
    for (const std::size_t number : launches.kernels[launch]) {
      text += describe_kernel(simplified, fusion, number, depth);
    }
    const auto show = [&](const std::string& source) {
      const auto [shown, is_new] = first_shown.emplace(source, launch);
      if (is_new) text += source;
      if (shown->second != launch && !source.empty()) {
        text += fmt::format("// Its source is that of kernel {}.\n", shown->second + 1);
      }
    };
    const Step& step = launches.steps[launch];
    for (const Call& call : std::span(step.calls).first(step.in_sequence ? step.calls.size() : 1)) show(call.source);
    show(step.epilogue);
  }
  return text;
}

}  // namespace jute::jit
