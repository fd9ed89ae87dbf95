#include "jit/passes/fusion/fuse.h"

#include "jit/passes/fusion/group_stages.h"
#include "jit/passes/fusion/layout.h"
#include "jit/passes/fusion/lower_stages.h"

namespace jute::jit {
namespace {

constexpr int kMostAttempts = 3;

/// Marks as `recomputed` each expanded value that became a root only to save work, and then reached memory. Storing it
/// costs more than the work that it saves. Returns whether there was one.
bool recompute_stored_expansions(const Fusion& fusion, const std::vector<bool>& expanded,
                                 std::vector<bool>& recomputed) {
  bool found = false;
  for (const FusedKernel& kernel : fusion.kernels) {
    for (const ValueId id : kernel.writes) {
      const Reason reason = fusion.roots.reasons[id];
      if (expanded[id] && (reason == Reason::shared || reason == Reason::reread)) recomputed[id] = found = true;
    }
  }
  return found;
}

}  // namespace

Fusion fuse(const Program& program, const Policy& policy) {
  const Layouts layouts(program);
  const std::vector<bool> expanded = find_expanded(program);
  std::vector<bool> recomputed(program.size());
  for (int attempt = 1;; ++attempt) {
    Fusion fusion{choose_roots(program, layouts, policy.fuse, recomputed), {}};
    const Context context{program, layouts, fusion.roots};
    const std::vector<Stage> stages = lower_stages(context);
    for (const Group& group : group_stages(context, stages, policy))
      fusion.kernels.push_back(form_kernel(context, group));
    if (attempt == kMostAttempts || !recompute_stored_expansions(fusion, expanded, recomputed)) return fusion;
  }
}

}  // namespace jute::jit
