#include "jit/passes/fusion/lower_stages.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "jit/ir/narrow_product.h"
#include "jit/ir/points.h"

namespace jute::jit {
namespace {

/// Returns the value whose elements the loops of `root` run over.
ValueId domain_of(const Program& program, ValueId root) {
  const Value& value = program[root];
  return is_reduction(program, value) || value.kind() == Kind::reindex_reduce ? value.operands[0] : root;
}

Range range_of(Dtype dtype) {
  if (size_of(dtype) == 8) return {};
  const std::int64_t count = std::int64_t{1} << (8 * size_of(dtype));
  return is_signed(dtype) ? Range{-count / 2, (count / 2) - 1} : Range{0, count - 1};
}

/// Whether two points that differ along `axis` can write the same element.
bool collides(const Value& scatter, int axis) {
  return std::ranges::none_of(scatter.operation.map().point, [axis](const Index& index) {
    const auto is_other = [axis](const Atom& atom) {
      return atom.kind != Atom::Kind::offset && !atom.is_coordinate(axis);
    };
    return index.factor_of(axis) != 0 && !index.mentions(is_other) && !index.divides();
  });
}

class NestBuilder {
 public:
  explicit NestBuilder(const Context& context) : context_(context), program_(context.program) {}

  /// Makes loops over the domain of `root`, and returns the domain's point in terms of their coordinates.
  Point loop_over(ValueId root) {
    const ValueId domain = domain_of(program_, root);
    const Value& value = program_[root];
    const Shape& shape = program_[domain].shape;
    const bool scatters = value.kind() == Kind::reindex_reduce;
    SmallVector<int, 5> order = context_.layouts.order(domain);
    // The last write must win, so only an axis along which no writes collide may become the innermost.
    if (scatters && collides(value, order.back())) std::ranges::sort(order);

    Point point(shape.rank());
    nest_.extents.clear();
    for (const int axis : order) {
      if (shape[axis] == 1) continue;
      if (scatters ? collides(value, axis) : domain != root && value.operation.axes.has(axis)) {
        nest_.reduced.add(nest_.rank());
      }
      point[axis] = Index::coordinate(nest_.rank(), shape[axis]);
      nest_.extents.push_back(shape[axis]);
    }
    if (nest_.extents.empty()) nest_.extents.push_back(1);
    return point;
  }

  void loop_over(const Shape& extents) { nest_.extents = extents; }

  void add(ValueId root, const Point& point) {
    const Value& value = program_[root];
    if (value.kind() == Kind::reindex_reduce) {
      add_scatter(root, point);
    } else if (is_reduction(program_, value)) {
      const ExprId term = evaluate(value.operands[0], point, kNoExpr);
      nest_.stores.push_back({root, term, context_.layouts.reduced_address(root, point), value.operation.combine});
    } else {
      const ExprId result = compute(root, point, kNoExpr);
      members_[root] = result;
      nest_.stores.push_back({root, result, context_.layouts.address(root, point)});
    }
  }

  Nest finish() { return std::move(nest_); }

 private:
  struct Evaluated {
    Point point;
    ExprId guard;
    ExprId result;
  };

  void add_scatter(ValueId root, const Point& point) {
    const Value& value = program_[root];
    ExprId guard = kNoExpr;
    const Point target = apply_map(value, point, value.shape, guard, true);
    const ExprId term = evaluate(value.operands[0], point, kNoExpr);
    nest_.stores.push_back({root, term, context_.layouts.address(root, target), value.operation.combine, guard});
    const SmallVector<int, 5> order = context_.layouts.order(root);
    const auto* moving = std::ranges::find_if(order, [&](int axis) { return !target[axis].is_constant(); });
    const int outermost = moving == order.end() ? order[0] : *moving;
    nest_.scatter = {target[outermost], value.shape[outermost]};
  }

  /// Returns the element of `id` at `point`. Where `guard` fails, nothing unsafe is done and the result is meaningless.
  ExprId evaluate(ValueId id, const Point& point, ExprId guard) {
    if (const auto member = members_.find(id); member != members_.end()) return member->second;
    if (program_[id].kind() == Kind::scalar) {
      return remembered(id, {}, kNoExpr, [&] { return compute(id, point, guard); });
    }
    if (!context_.roots.has(id)) return remembered(id, point, guard, [&] { return compute(id, point, guard); });

    const Index address = context_.layouts.address(id, point);
    const bool reads_data = address.mentions([](const Atom& atom) { return atom.kind == Atom::Kind::data; });
    if (!reads_data && address.range().within(program_[id].shape.numel())) guard = kNoExpr;
    return remembered(id, {address}, guard, [&] {
      return append(
          {.kind = Expr::Kind::load, .dtype = program_[id].dtype, .guard = guard, .value = id, .index = address});
    });
  }

  template <class Compute>
  ExprId remembered(ValueId id, const Point& point, ExprId guard, Compute compute_it) {
    for (const Evaluated& earlier : evaluated_[id]) {
      if (earlier.guard == guard && earlier.point == point) return earlier.result;
    }
    const ExprId result = compute_it();
    evaluated_[id].push_back({point, guard, result});
    return result;
  }

  ExprId compute(ValueId id, const Point& point, ExprId guard) {
    const Value& value = program_[id];
    switch (value.kind()) {
      case Kind::scalar: return append({.kind = Expr::Kind::scalar, .dtype = value.dtype, .value = id});
      case Kind::coordinate:
        return append({.kind = Expr::Kind::index,
                       .dtype = value.dtype,
                       .index = point[__builtin_ctz(value.operation.axes.bits)]});
      case Kind::reshape:
        return evaluate(value.operands[0], reshaped(point, value.shape, program_[value.operands[0]].shape), guard);
      case Kind::reindex: return compute_reindex(value, point, guard);
      case Kind::reduce: return compute_unrolled(value, point, guard);
      default: break;
    }
    Expr expr{.kind = Expr::Kind::apply, .dtype = value.dtype, .prim = value.operation.prim, .value = id};
    for (int position = 0; position < value.operands.size(); ++position) {
      expr.operands[position] = evaluate_broadcast(value.operands[position], point, guard);
    }
    if (expr.prim == Prim::cast && nest_.exprs[expr.operands[0]].dtype == value.dtype) return expr.operands[0];
    if (expr.prim == Prim::checked_index) expr.guard = guard;
    return append(std::move(expr));
  }

  ExprId evaluate_broadcast(ValueId id, const Point& point, ExprId guard) {
    return evaluate(id, broadcast_from(point, program_[id].shape), guard);
  }

  ExprId compute_reindex(const Value& value, const Point& point, ExprId outer) {
    ExprId guard = outer;
    const bool is_padding = program_[value.operands[1]].kind() == Kind::scalar;
    const Point source = apply_map(value, point, program_[value.operands[0]].shape, guard, is_padding);
    const ExprId inside = evaluate(value.operands[0], source, guard);
    guard = with_unread_checks(value, point, outer, guard);
    if (guard == outer) return inside;
    const ExprId fill = evaluate_broadcast(value.operands[1], point, outer);
    return append(
        {.kind = Expr::Kind::guarded, .dtype = value.dtype, .operands = {inside, fill, kNoExpr}, .guard = guard});
  }

  /// Returns `guard` with a condition for each checked index that no access reads. A source that is constant along an
  /// axis ignores that axis's index, but an index that is out of range must still be reported.
  ExprId with_unread_checks(const Value& value, const Point& point, ExprId outer, ExprId guard) {
    for (int position = 2; position < value.operands.size(); ++position) {
      const ExprId checked = evaluate_broadcast(value.operands[position], point, outer);
      if (nest_.exprs[checked].prim != Prim::checked_index) continue;
      const auto is_checked = [checked](const Atom& atom) {
        return atom.kind == Atom::Kind::data && atom.id == checked;
      };
      if (std::ranges::any_of(nest_.exprs, [&](const Expr& expr) { return expr.index.mentions(is_checked); })) continue;
      const Range range = range_of(nest_.exprs[checked].dtype);
      guard = condition(Index::data(checked, range), range.high, guard, false);
    }
    return guard;
  }

  /// Returns the point of `indexed` that `point` maps to. Adds to `guard` each bound that ranges cannot prove.
  Point apply_map(const Value& value, const Point& point, const Shape& indexed, ExprId& guard, bool is_border) {
    const ExprId outer = guard;
    const auto data = [&](const Atom& atom) {
      const ValueId operand = value.operands[2 + static_cast<int>(atom.id)];
      const Range limits = range_of(program_[operand].dtype);
      return Index::data(evaluate_broadcast(operand, point, outer),
                         {std::max(atom.range.low, limits.low), std::min(atom.range.high, limits.high)});
    };
    // A bound that the map always meets needs no test, even if `point` is out of range where an outer guard fails.
    const auto checked = [&](const Index& index, std::int64_t extent) {
      Index result = mapped(value, index, point, data);
      if (!index.range().within(extent) && !result.range().within(extent)) {
        guard = condition(result, extent, guard, is_border);
      }
      return result;
    };
    const IndexMap& map = value.operation.map();
    for (const Bound& bound : map.bounds) checked(bound.index, bound.extent);
    Point result;
    for (int axis = 0; axis < indexed.rank(); ++axis) result.push_back(checked(map.point[axis], indexed[axis]));
    return result;
  }

  ExprId condition(const Index& index, std::int64_t extent, ExprId outer, bool is_border) {
    for (const ExprId earlier : conditions_) {
      const Expr& expr = nest_.exprs[earlier];
      if (expr.guard == outer && expr.extent == extent && expr.index == index) return earlier;
    }
    return conditions_.emplace_back(append({.kind = Expr::Kind::condition,
                                            .dtype = Dtype::boolean,
                                            .guard = outer,
                                            .index = index,
                                            .extent = extent,
                                            .is_border = is_border}));
  }

  ExprId compute_unrolled(const Value& value, const Point& point, ExprId guard) {
    const Shape& source = program_[value.operands[0]].shape;
    const Shape window = without(source, {~value.operation.axes.bits});
    const Point corner = reshaped(point, value.shape, without(source, value.operation.axes));
    ExprId total = kNoExpr;
    for (std::int64_t term = 0; term < window.numel(); ++term) {
      Point source_point = unflatten(term, window);
      for (int axis = 0; axis < source.rank(); ++axis) source_point[axis] += corner[axis];
      const ExprId next = evaluate(value.operands[0], source_point, guard);
      const Expr step{.kind = Expr::Kind::apply,
                      .dtype = value.dtype,
                      .prim = prim_of(value.operation.combine),
                      .operands = {total, next, kNoExpr}};
      total = total == kNoExpr ? next : append(step);
    }
    return total;
  }

  ExprId append(Expr expr) {
    nest_.exprs.push_back(std::move(expr));
    return static_cast<ExprId>(nest_.exprs.size()) - 1;
  }

  const Context& context_;
  const Program& program_;
  Nest nest_;
  std::unordered_map<ValueId, std::vector<Evaluated>> evaluated_;
  /// The roots that this nest computes, which their users take from a register.
  std::unordered_map<ValueId, ExprId> members_;
  std::vector<ExprId> conditions_;
};

Stage lower_stage(const Context& context, ValueId id) {
  Stage stage{.value = id, .nest = {}, .inputs = {}};
  const Value& value = context.program[id];
  if (is_heavy(value.kind())) {
    for (int position = 0; const StridedOperand& operand : context.roots.heavy_operands.at(id)) {
      if (!is_passed_as_word(context.program, value, position++)) stage.inputs.push_back(operand.base);
    }
  } else {
    stage.nest = lower_together(context, {&id, 1});
    for (const Expr& expr : stage.nest.exprs) {
      if (expr.kind == Expr::Kind::load) stage.inputs.push_back(expr.value);
    }
    if (stage.nest.scatter) stage.inputs.push_back(value.operands[1]);
    const Shape& domain = context.program[domain_of(context.program, id)].shape;
    stage.is_one_row = domain.numel() == 1 || (domain.rank() > 1 && domain.numel() == domain.back());
  }
  std::ranges::sort(stage.inputs);
  stage.inputs.erase(std::unique(stage.inputs.begin(), stage.inputs.end()), stage.inputs.end());
  return stage;
}

}  // namespace

std::vector<Stage> lower_stages(const Context& context) {
  std::vector<Stage> stages;
  std::vector<bool> is_read(context.program.size());
  for (ValueId id = context.program.size() - 1; id >= 0; --id) {
    const Value& value = context.program[id];
    if (value.kind() == Kind::buffer || !(value.kept || is_read[id])) continue;
    for (const ValueId input : stages.emplace_back(lower_stage(context, id)).inputs) is_read[input] = true;
  }
  std::ranges::reverse(stages);
  return stages;
}

Nest lower_together(const Context& context, std::span<const ValueId> values) {
  NestBuilder builder(context);
  for (const ValueId value : values) builder.add(value, builder.loop_over(value));
  return builder.finish();
}

Nest lower_as_matrix(const Context& context, std::span<const ValueId> values, std::int64_t rows, std::int64_t columns) {
  NestBuilder builder(context);
  const Shape matrix{rows, columns};
  builder.loop_over(matrix);
  for (const ValueId value : values) {
    builder.add(value, context.layouts.point_at(value, flatten(coordinates_of(matrix), matrix)));
  }
  return builder.finish();
}

}  // namespace jute::jit
