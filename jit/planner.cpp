#include "jit/planner.h"

#include <memory>
#include <utility>

#include "jit/backend/backend.h"
#include "jit/backend/emit_steps.h"
#include "jit/backend/group_launches.h"
#include "jit/backend/kernel_memo.h"
#include "jit/describe.h"
#include "jit/launch_summary.h"
#include "jit/lowering.h"
#include "jit/passes/fusion/fuse.h"
#include "jit/passes/memory/assign_memory.h"
#include "jit/passes/memory/limits.h"
#include "jit/passes/memory/repeated_products.h"
#include "jit/passes/rewrite/join_products.h"
#include "jit/passes/rewrite/simplify.h"

namespace jute::jit {
namespace {

/// The compiler's passes, in order. Each has its contract in the header of its name.
Lowering lower(const Program& recorded, const PlanOptions& options, KernelMemo& memo) {
  const std::unique_ptr<Backend> backend = backend_for(options.target, {options.threads, options.use_tensorcore});
  Policy policy = backend->policy();
  policy.fuse = options.fuse;
  verify(recorded);

  // Rewrite the Program.
  Simplified simplified = simplify(recorded, policy.widens_crowded_scatters);
  if (policy.fuse && policy.joins_products) simplified = join_products(std::move(simplified));
  const Program& program = simplified.program;

  // Cut it into kernels, which are the same for every target with this Policy.
  Fusion fusion = fuse(program, policy);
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
  return lower(program, options, memo).plan;
}

std::string describe_plan(const Program& program, const PlanOptions& options, Depth depth) {
  KernelMemo memo;
  return describe(program, lower(program, options, memo), name_of(options.target), depth);
}

std::vector<LaunchSummary> summarize_plan(const Program& program, const PlanOptions& options) {
  KernelMemo memo;
  const Lowering lowering = lower(program, options, memo);
  std::vector<LaunchSummary> summaries;
  summaries.reserve(lowering.traffic.size());
  for (const Traffic& traffic : lowering.traffic) {
    summaries.push_back(summarize_launch(lowering.simplified, traffic.reads, traffic.writes));
  }
  return summaries;
}

}  // namespace jute::jit
