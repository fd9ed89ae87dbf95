#include "jit/ir/nest.h"

#include <fmt/core.h>

#include <algorithm>

namespace jute::jit {
namespace {

std::string guard_text(ExprId guard) { return guard == kNoExpr ? "" : fmt::format(" if d{}", guard); }

std::string describe(const Expr& expr) {
  std::string text;
  switch (expr.kind) {
    case Expr::Kind::scalar: text = fmt::format("%{}", expr.value); break;
    case Expr::Kind::index: text = to_string(expr.index); break;
    case Expr::Kind::load: text = fmt::format("%{}[{}]", expr.value, to_string(expr.index)); break;
    case Expr::Kind::apply: text = primitive(expr.prim).name; break;
    case Expr::Kind::condition: text = fmt::format("0 <= {} < {}", to_string(expr.index), expr.extent); break;
    case Expr::Kind::guarded: text = "either"; break;
  }
  for (const ExprId operand : expr.operands) {
    if (operand != kNoExpr) text += fmt::format(" d{}", operand);
  }
  return text + guard_text(expr.guard);
}

}  // namespace

bool bitcasts_half(const Nest& nest) {
  return std::ranges::any_of(nest.exprs, [&](const Expr& expr) {
    return expr.kind == Expr::Kind::apply && expr.prim == Prim::bitcast &&
           (is_half(expr.dtype) || is_half(nest.exprs[expr.operands[0]].dtype));
  });
}

int cost_of(const Nest& nest) {
  int cost = kAccessCost * static_cast<int>(nest.stores.size());
  for (const Expr& expr : nest.exprs) {
    if (expr.kind == Expr::Kind::apply) {
      cost += static_cast<int>(primitive(expr.prim).cost);
    } else if (expr.kind != Expr::Kind::scalar) {
      cost += expr.kind == Expr::Kind::load ? kAccessCost : 1;
    }
  }
  return cost;
}

Dependence::Dependence(const Nest& nest) : nest_(nest) {
  axes_.reserve(nest.exprs.size());
  for (const Expr& expr : nest.exprs) {
    Axes axes = of(expr.index);
    if (expr.kind != Expr::Kind::condition) axes |= of_guard(expr.guard);
    for (const ExprId operand : expr.operands) {
      if (operand != kNoExpr) axes |= of(operand);
    }
    axes_.push_back(axes);
  }
}

Axes Dependence::of(const Atom& atom) const {
  if (atom.inner) return of(*atom.inner);
  if (atom.kind == Atom::Kind::offset) return {};
  return atom.kind == Atom::Kind::data ? axes_[atom.id] : Axes::only(static_cast<int>(atom.id));
}

Axes Dependence::of(const Index& index) const {
  Axes axes;
  for (const Term& term : index.terms()) axes |= of(term.atom);
  return axes;
}

Axes Dependence::of_guard(ExprId guard) const {
  Axes axes;
  for (; guard != kNoExpr; guard = nest_.exprs[guard].guard) axes |= of(guard);
  return axes;
}

std::optional<std::int64_t> Dependence::stride(const Index& index, int axis) const {
  for (const Term& term : index.terms()) {
    if (!term.atom.is_coordinate(axis) && of(term.atom).has(axis)) return std::nullopt;
  }
  return index.factor_of(axis);
}

std::string to_string(const Nest& nest) {
  std::string text = "for";
  for (int axis = 0; axis < nest.rank(); ++axis) {
    text += fmt::format(" i{} < {}{}", axis, nest.extents[axis], nest.reduced.has(axis) ? " (reduced)" : "");
  }
  text += '\n';
  for (std::size_t id = 0; id < nest.exprs.size(); ++id) {
    text += fmt::format("  d{} = {}\n", id, describe(nest.exprs[id]));
  }
  for (const Store& store : nest.stores) {
    text += fmt::format("  %{}[{}] {}= d{}{}\n", store.value, to_string(store.index),
                        store.combine ? name_of(*store.combine) : "", store.expr, guard_text(store.guard));
  }
  return text;
}

}  // namespace jute::jit
