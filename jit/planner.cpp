#include "jit/planner.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "jit/backend/backend.h"
#include "jit/backend/emit_steps.h"
#include "jit/backend/group_launches.h"
#include "jit/backend/kernel_memo.h"
#include "jit/describe.h"
#include "jit/ir/error.h"
#include "jit/launch_summary.h"
#include "jit/lowering.h"
#include "jit/passes/fusion/cut_into_waves.h"
#include "jit/passes/fusion/expand_sums.h"
#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/assign_memory.h"
#include "jit/passes/memory/limits.h"
#include "jit/passes/memory/repeated_products.h"
#include "jit/passes/rewrite/join_products.h"
#include "jit/passes/rewrite/read_narrow.h"
#include "jit/passes/rewrite/simplify.h"
#include "jit/passes/rewrite/widen_attention.h"

namespace jute::jit {
namespace {

bool has_opaque_nodes(const Program& program) {
  return std::ranges::count(program.values, Kind::opaque, &Value::kind) > 0;
}

/// The compiler's passes, in order. Each has its contract in the header of its name.
Lowering lower(const Program& recorded, const PlanOptions& options, KernelMemo& memo) {
  const std::unique_ptr<Backend> backend =
      backend_for(options.target, {options.threads, options.use_tensorcore, options.convolutions_use_tensorcore});
  Policy policy = backend->policy();
  policy.fuse = options.fuse;
  verify(recorded);

  // Rewrite the Program. One with opaque nodes is only cut into waves, and each wave comes back through here.
  Simplified simplified = simplify(recorded, {.widens_crowded_scatters = policy.widens_crowded_scatters,
                                              .gathers_strided_windows = policy.gathers_strided_windows});
  if (has_opaque_nodes(recorded)) return {.waves = cut_into_waves(recorded, simplified, policy)};
  if (policy.fuse && policy.joins_products) simplified = join_products(std::move(simplified));
  if (policy.fuse && policy.reads_narrow) simplified = read_narrow(std::move(simplified));
  if (!policy.attends_in_16_bits) simplified = widen_attention(std::move(simplified));
  const Program& program = simplified.program;

  // Cut it into kernels, which are the same for every target with this Policy.
  Fusion fusion = fuse(program, policy);
  if (auto expanded = policy.fuse ? expand_sums(simplified, fusion, policy) : std::nullopt) {
    simplified = std::move(*expanded);
    fusion = fuse(program, policy);
  }
  check_limits(program, fusion);
  const std::vector<Repeat> repeats = repeated_products(program, fusion, policy);

  // Have the target schedule each kernel and write its source.
  std::vector<Step> steps = emit_steps(program, fusion, repeats, *backend, memo);
  Launches launches = group_launches(program, fusion, repeats, std::move(steps), *backend, policy);

  // Give every value its memory.
  Plan plan = assign_memory(simplified, std::move(launches.steps), launches.traffic, policy);

  return {std::move(simplified), std::move(fusion), std::move(launches.traffic), std::move(launches.kernels),
          std::move(plan)};
}

}  // namespace

Plan make_plan(const Program& program, const PlanOptions& options, KernelMemo& memo) {
  ensure(!has_opaque_nodes(program), "a Plan is made for one wave");
  return lower(program, options, memo).plan;
}

std::vector<Wave> plan_waves(const Program& program, const PlanOptions& options) {
  KernelMemo memo;
  if (has_opaque_nodes(program)) return lower(program, options, memo).waves;
  std::vector<Wave> waves(1);
  for (ValueId id = 0; id < program.size(); ++id) {
    if (program[id].kept && program[id].kind() != Kind::buffer) waves[0].results.push_back({id});
  }
  return waves;
}

std::string describe_plan(const Program& program, const PlanOptions& options, Depth depth) {
  KernelMemo memo;
  std::string text;
  for (const WaveProgram& wave : programs_of(program, plan_waves(program, options))) {
    if (!text.empty()) text += "\n// Then opaque operators run, and after them:\n";
    text += describe(wave.program, lower(wave.program, options, memo), name_of(options.target), depth);
  }
  return text;
}

std::vector<LaunchSummary> summarize_plan(const Program& program, const PlanOptions& options) {
  KernelMemo memo;
  const std::vector<Wave> waves = plan_waves(program, options);
  std::vector<LaunchSummary> summaries;
  for (auto wave = waves.begin(); const auto& [part, origin] : programs_of(program, waves)) {
    Lowering lowering = lower(part, options, memo);
    for (ValueId& id : lowering.simplified.origin) id = origin[id];
    for (const Traffic& traffic : lowering.traffic) {
      summaries.push_back(summarize_launch(lowering.simplified, traffic.reads, traffic.writes));
    }
    for (const ValueId id : wave++->opaque) summaries.push_back(summarize_opaque(program, id));
  }
  return summaries;
}

}  // namespace jute::jit
