/// What a target must supply to the planner. Each target implements it in its own folder.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "jit/backend/kernel_cache.h"
#include "jit/ir/program.h"
#include "jit/passes/fusion/form_kernel.h"
#include "jit/passes/fusion/policy.h"
#include "jit/plan/heavy_node.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// The settings that a back end is made with, besides its target. Each back end reads those that apply to it.
struct BackendOptions {
  /// How many threads share a kernel's tiles. The number shapes grids, but neither sources nor results.
  int threads = 1;
  /// Whether float32 heavy nodes may round their operands to TF32.
  bool use_tensorcore = false;
  /// The same for convolutions, if it differs.
  std::optional<bool> convolutions_use_tensorcore = std::nullopt;
};

/// Turns fused kernels and heavy nodes into Steps for one target. Every function is pure.
///
/// In the Steps that it returns, values still have their ids in `program`, and each Step's workspace starts at offset
/// 0. assign_memory gives them their addresses afterwards.
class Backend {
 public:
  virtual ~Backend() = default;

  /// The target's name: "x86-64-v3", "sm_90" and so on.
  [[nodiscard]] virtual std::string name() const = 0;

  /// What the shared passes may do for this target.
  [[nodiscard]] virtual Policy policy() const = 0;

  /// The compiler for the sources in this back end's Steps.
  [[nodiscard]] virtual Compiler compiler() const = 0;

  /// Schedules the nests of `kernel` and writes their source. For a heavy kernel, those are only the epilogue.
  [[nodiscard]] virtual Step emit_kernel(const Program& program, const FusedKernel& kernel) const = 0;

  /// The name, and every setting that emit_kernel reads. KernelMemo shares Steps between back ends with equal keys.
  [[nodiscard]] virtual const std::string& memo_key() const = 0;

  /// Schedules `node`, the heavy node of `kernel`. If the kernel has an `epilogue`, it is what emit_kernel gave.
  [[nodiscard]] virtual Step emit_heavy(const Program& program, const FusedKernel& kernel, HeavyNode node,
                                        std::optional<Step> epilogue) const = 0;

  /// Returns the Calls that do the work of `calls` in as few launches as possible. `calls` are independent, and have
  /// the same source.
  [[nodiscard]] virtual std::vector<Call> share_launches(std::vector<Call> calls) const = 0;
};

}  // namespace jute::jit
