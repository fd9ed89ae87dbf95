#include "jit/cpu/joints.h"

#include <algorithm>
#include <set>

namespace jute::jit {
namespace {

/// The most cost that the pieces may repeat, since each is compiled.
constexpr int kMostRepeated = 600;

/// Returns the cost of the work that follows the join along `axis`, which every piece does.
int cost_after_join(const Nest& nest, int axis) {
  Nest after{.extents = nest.extents, .reduced = {}, .exprs = {}, .stores = nest.stores, .scatter = {}};
  std::vector<bool> is_needed(nest.exprs.size());
  for (const Store& store : nest.stores) is_needed[store.expr] = true;
  for (auto id = static_cast<ExprId>(nest.exprs.size()); id-- > 0;) {
    const Expr& expr = nest.exprs[id];
    if (!is_needed[id] || (expr.kind == Expr::Kind::guarded && holds_along(nest.exprs[expr.guard], axis))) continue;
    after.exprs.push_back(expr);
    for (const ExprId operand : expr.operands) {
      if (operand != kNoExpr) is_needed[operand] = true;
    }
  }
  return cost_of(after);
}

}  // namespace

bool Joints::are_close_along(int along) const {
  const auto is_far = [](std::int64_t cut, std::int64_t next) { return next - cut > kTinyExtent; };
  return axis == along && along > 0 && std::ranges::adjacent_find(cuts, is_far) == cuts.end();
}

Joints find_joints(const Nest& nest) {
  for (int axis = nest.rank() - 1; axis >= 0; --axis) {
    std::set<std::int64_t> cuts;
    for (const Expr& expr : nest.exprs) {
      if (expr.kind != Expr::Kind::guarded || nest.exprs[expr.guard].is_border) continue;
      const std::optional<Range> part = holds_along(nest.exprs[expr.guard], axis);
      if (!part) continue;
      for (const std::int64_t cut : {std::int64_t{0}, part->low, part->high + 1, nest.extents[axis]}) {
        cuts.insert(std::clamp<std::int64_t>(cut, 0, nest.extents[axis]));
      }
    }
    if (cuts.size() > 2 && (std::ssize(cuts) - 2) * cost_after_join(nest, axis) <= kMostRepeated) {
      return {axis, {cuts.begin(), cuts.end()}};
    }
  }
  return {};
}

std::optional<Range> holds_along(const Expr& expr, int axis) {
  const std::span<const Term> terms = expr.index.terms();
  const bool is_shift = terms.size() == 1 && terms[0].atom.is_coordinate(axis) && terms[0].factor == 1;
  if (expr.kind != Expr::Kind::condition || !is_shift) return std::nullopt;
  return Range{-expr.index.constant(), expr.extent - 1 - expr.index.constant()};
}

}  // namespace jute::jit
