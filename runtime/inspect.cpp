#include "runtime/inspect.h"

#include "runtime/history.h"
#include "runtime/lock.h"

namespace jute {

std::optional<Recipe> recipe_of(const Var& var) {
  const GraphLock lock;
  const Node& node = *var.node();
  if (!node.is_pending()) return std::nullopt;
  const History* history = var.history();
  const bool has_parents = history != nullptr && history->parents > 0;
  // An alias and a custom rule's output have a history with no operation.
  if (has_parents && history->operation.kind != node.operation.kind) return std::nullopt;

  Recipe recipe{node.operation, node.arguments, {}};
  for (int position = 0; position < node.operands.size(); ++position) {
    recipe.operands.emplace_back(node.operands[position], has_parents ? history->edges[position].parent : nullptr);
  }
  return recipe;
}

bool is_held_elsewhere(const Var& var, int expected_handles) {
  const GraphLock lock;
  return var.requires_grad() && var.history()->handles > expected_handles;
}

void mark_consumed(const Var& var) {
  const GraphLock lock;
  mark_consumed(*var.node());
}

}  // namespace jute
