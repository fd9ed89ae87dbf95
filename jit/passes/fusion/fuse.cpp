#include "jit/passes/fusion/fuse.h"

namespace jute::jit {

Fusion::Fusion(const Program& program, const Policy& policy) : layouts_(program) {
  const std::vector<bool> expanded = find_expanded(program);
  std::vector<bool> recomputed(program.size());
  for (int attempt = 0;; ++attempt) {
    roots_ = choose_roots(program, layouts_, policy.fuse, recomputed);
    const Context context{program, layouts_, roots_};
    stages_ = lower_stages(context);
    groups_ = group_stages(context, stages_, policy);
    kernels_.clear();
    for (const Group& group : groups_) kernels_.push_back(form_kernel(context, group));

    // A cut that was made to save work is a bad bargain if an expanded value reaches memory by it.
    bool stores_expanded = false;
    for (const Kernel& kernel : kernels_) {
      for (const ValueId id : kernel.writes) {
        const bool was_a_choice = roots_.reasons[id] == Reason::shared || roots_.reasons[id] == Reason::reread;
        if (expanded[id] && was_a_choice) recomputed[id] = stores_expanded = true;
      }
    }
    if (!stores_expanded || attempt == 2) return;
  }
}

}  // namespace jute::jit
