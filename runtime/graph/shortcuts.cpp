#include "runtime/graph/shortcuts.h"

#include "runtime/graph/history.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"

namespace jute {

std::optional<Definition> definition_of(const Var& var) {
  const GraphLock lock;
  const Node& node = *var.node();
  if (!node.is_pending() || node.operation.kind == Kind::opaque || node.flight != nullptr) return std::nullopt;
  const History* history = var.history();
  const bool has_parents = history != nullptr && history->parents > 0;
  // The history of an alias or of a custom rule's output has no operation, and a Wave may have redefined the node.
  const auto differs = [&](const Operation& own) {
    return own.kind != node.operation.kind || own.detail != node.operation.detail;
  };
  if (has_parents && differs(history->operation)) return std::nullopt;

  if (Tape* tape = Tape::current()) {
    const Trace::Value* value = tape->value_of(node);
    if (value != nullptr && value->varying) {
      if (value->varying->kind != Varying::Kind::number) return std::nullopt;
      Tape::pin_number(value->varying->index);
    }
  }

  Definition definition{node.operation, node.arguments, {}};
  for (int position = 0; position < node.operands.size(); ++position) {
    definition.operands.emplace_back(node.operands[position], has_parents ? history->edges[position].parent : nullptr);
  }
  return definition;
}

Var with_shortcut(const Var& written, const Var& fast, std::span<const Var> skipped) {
  const GraphLock lock;
  if (!written.requires_grad()) return fast;
  History* fork = make_history(*fast.node(), {&written, &fast}, {pass_through});
  fork->route = Route::fork;
  written.history()->route = Route::skipped;
  for (const Var& var : skipped) {
    if (!var.requires_grad()) continue;
    var.history()->route = Route::skipped;
    fork->arguments.push_back(var.history()->sequence);
  }
  return {fast.node(), fork, fast.has_axes()};
}

Var with_gradient_rule(const Var& value, const Operands& operands, GradientRule rule) {
  const GraphLock lock;
  return {value.node(), make_history(*value.node(), operands, rule), value.has_axes()};
}

}  // namespace jute
