#include "ops/core/grad.h"

#include <set>
#include <string>

#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "runtime/process/embedder.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Warns once per calling line, since a training loop would repeat the warning at every step.
void warn_unreached(const Var& target, std::size_t position) {
  const std::string site = embedder().call_site();
  const std::string message =
      fmt::format("grad: target {}, of shape {}, {}, so its gradient is zero", position, to_string(target.shape()),
                  target.requires_grad() ? "has no path to the loss" : "is stopped");
  {
    const GraphLock lock;
    static std::set<std::string> warned_sites;
    if (!warned_sites.insert(site).second) return;
  }
  embedder().warn(message);
}

}  // namespace

std::vector<Var> grad(const Var& loss, std::span<const Var> targets, bool retain_graph) {
  if (!is_float(loss.dtype())) refuse<TypeError>("grad", "the loss is {}; expected a float", name_of(loss.dtype()));
  for (std::size_t position = 0; position < targets.size(); ++position) {
    const Dtype dtype = targets[position].dtype();
    if (!is_inexact(dtype)) refuse<TypeError>("grad", "target {} is {}; expected a float", position, name_of(dtype));
  }

  const Var seed = constant(1, loss.dtype(), loss.shape());
  std::vector<Var> gradients =
      propagate_gradients(loss, seed, targets, [](const Var& a, const Var& b) { return a + b; }, retain_graph);
  for (std::size_t position = 0; position < targets.size(); ++position) {
    const Var& target = targets[position];
    Var& gradient = gradients[position];
    if (!gradient.defined()) {
      if (target.numel() > 0) warn_unreached(target, position);
      gradient = constant(0, target.dtype(), target.shape());
    }
    // Several targets may share one gradient Var, and each needs flags of its own.
    gradient = gradient.requires_grad() ? gradient.alias() : gradient.detached();
  }
  return gradients;
}

Var grad(const Var& loss, const Var& target, bool retain_graph) {
  return grad(loss, std::span(&target, 1), retain_graph)[0];
}

}  // namespace jute
