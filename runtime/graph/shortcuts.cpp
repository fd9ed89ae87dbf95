#include "runtime/graph/shortcuts.h"

#include "runtime/graph/history.h"
#include "runtime/process/lock.h"

namespace jute {

std::optional<Definition> definition_of(const Var& var) {
  const GraphLock lock;
  const Node& node = *var.node();
  if (!node.is_fusible()) return std::nullopt;
  const History* history = var.history();
  const bool has_parents = history != nullptr && history->parents > 0;
  // An alias and a custom rule's output have a history with no operation.
  if (has_parents && history->operation.kind != node.operation.kind) return std::nullopt;

  Definition definition{node.operation, node.arguments, {}};
  for (int position = 0; position < node.operands.size(); ++position) {
    definition.operands.emplace_back(node.operands[position], has_parents ? history->edges[position].parent : nullptr);
  }
  return definition;
}

Var with_shortcut(const Var& spelled, const Var& fast, std::span<const Var> skipped) {
  const GraphLock lock;
  if (!spelled.requires_grad()) return fast;
  History* fork = make_history(*fast.node(), {&spelled, &fast}, {pass_through});
  fork->route = Route::fork;
  spelled.history()->route = Route::skipped;
  for (const Var& var : skipped) {
    if (!var.requires_grad()) continue;
    var.history()->route = Route::skipped;
    fork->arguments.push_back(var.history()->sequence);
  }
  return {fast.node(), fork};
}

Var with_gradient_rule(const Var& value, const Operands& operands, GradientRule rule) {
  const GraphLock lock;
  return {value.node(), make_history(*value.node(), operands, rule)};
}

}  // namespace jute
