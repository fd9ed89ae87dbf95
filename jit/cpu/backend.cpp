#include "jit/cpu/backend.h"

#include <fmt/core.h>

#include <utility>

#include "jit/cpu/compiler.h"
#include "jit/cpu/heavy/heavy.h"
#include "jit/cpu/kernel_emitter.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const CpuTarget& target, int threads)
      : target_(target),
        threads_(threads),
        memo_key_(fmt::format("{}, {} lanes, {} threads", name_of(target.isa), target.lanes, threads)) {}

  std::string name() const override { return std::string(name_of(target_.isa)); }
  const std::string& memo_key() const override { return memo_key_; }

  Policy policy() const override {
    return {.joins_products = true,
            .reads_narrow = true,
            .fusion_level = FusionLevel::inner_rows,
            .has_planes = true,
            .has_fast_float64 = true,
            .shares_packed_weights = true,
            .arena_alignment = kCacheLineBytes,
            .arena_stagger = 5 * kCacheLineBytes,
            .is_interruptible = true};
  }

  Compiler compiler() const override {
    return {.target = name(),
            .identity = compiler_identity(target_),
            .compile = [target = target_](std::string_view source) { return compile(source, target); }};
  }

  Step emit_kernel(const Program& program, const FusedKernel& kernel) const override {
    return jit::emit_kernel(program, kernel, target_, threads_);
  }

  /// The heavy kernel calls the epilogue on each tile that it finishes, while the tile is in cache.
  Step emit_heavy(const Program& /*program*/, const FusedKernel& /*kernel*/, HeavyNode node,
                  std::optional<Step> epilogue) const override {
    Step step;
    if (epilogue) {
      step.epilogue = std::move(epilogue->calls[0].source);
      node.epilogue = {std::move(epilogue->calls[0].arguments)};
    }
    HeavySchedule schedule = schedule_heavy(node, target_, threads_);
    step.calls = std::move(schedule.calls);
    for (Call& call : step.calls) call.template_cost = kHeavyTemplateCost;
    step.in_sequence = true;
    step.workspace_bytes = schedule.workspace_bytes;
    step.packing = std::move(schedule.packing);
    return step;
  }

  /// The thread pool already runs the tiles of all of a Step's Calls as one job.
  std::vector<Call> share_launches(std::vector<Call> calls) const override { return calls; }

 private:
  const CpuTarget target_;
  const int threads_;
  const std::string memo_key_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const CpuTarget& target, const BackendOptions& options) {
  return std::make_unique<CpuBackend>(target, options.threads);
}

}  // namespace jute::jit
