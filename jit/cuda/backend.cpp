#include "jit/cuda/backend.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "jit/cuda/compiler.h"
#include "jit/cuda/entry.h"
#include "jit/cuda/heavy/heavy.h"
#include "jit/cuda/kernel_emitter.h"
#include "jit/ir/error.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

/// These are the V100, A100, H100 and B200, whose float64 has half the rate of float32. Others have 1/32 or less.
bool has_fast_float64(const CudaTarget& target) {
  return target.sm == 70 || target.sm == 80 || target.sm == 90 || target.sm == 100;
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(const CudaTarget& target, const BackendOptions& options)
      : target_(target), options_(options), name_(name_of(target)) {}

  std::string name() const override { return name_; }
  const std::string& memo_key() const override { return name_; }

  /// NVIDIA's libraries have their best kernels for addresses that are aligned to 256 bytes.
  Policy policy() const override {
    return {.widens_crowded_scatters = true,
            .gathers_strided_windows = true,
            .attends_in_16_bits = true,
            .fusion_level = FusionLevel::outer_rows,
            .teams = TeamLimits{.longest_row = kLongestTeamRow, .longest_reduced_row = kLongestReducedTeamRow},
            .has_fast_float64 = has_fast_float64(target_),
            .arena_alignment = 256};
  }

  Compiler compiler() const override {
    return {.target = name_,
            .identity = compiler_identity(target_),
            .compile = [target = target_](std::string_view source) { return compile(source, target); }};
  }

  Step emit_kernel(const Program& program, const FusedKernel& kernel) const override {
    return cuda::emit_kernel(program, kernel, target_);
  }

  /// The epilogue is a launch of its own, unless a library takes it over.
  Step emit_heavy(const Program& program, const FusedKernel& kernel, HeavyNode node,
                  std::optional<Step> epilogue) const override {
    const bool convolves = info_of(node.operation.kind).detail == DetailType::convolution;
    const std::optional<bool> own_setting = convolves ? options_.convolutions_use_tensorcore : std::nullopt;
    Step step = schedule_heavy_on_cuda(node, target_, own_setting.value_or(options_.use_tensorcore));
    if (!epilogue) return step;
    ensure(epilogue->workspace_bytes == 0, "an epilogue has no workspace");
    std::ranges::move(epilogue->calls, std::back_inserter(step.calls));
    if (!kernel.heavy_escapes) offer_epilogue_to_library(step, program, kernel);
    return step;
  }

  std::vector<Call> share_launches(std::vector<Call> calls) const override {
    return cuda::share_launches(std::move(calls));
  }

 private:
  const CudaTarget target_;
  const BackendOptions options_;
  const std::string name_;
};

}  // namespace

std::unique_ptr<Backend> make_backend(const CudaTarget& target, const BackendOptions& options) {
  return std::make_unique<CudaBackend>(target, options);
}

}  // namespace jute::jit
