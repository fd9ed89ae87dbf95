#include "jit/passes/rewrite/simplify.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <optional>
#include <utility>

#include "jit/ir/size_classes.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// A gather over `shape`: the target's axes, then the source axes that must be summed over.
struct Inverse {
  Shape shape;
  IndexMap map;
};

bool is_coordinate(const Atom& atom) { return atom.kind == Atom::Kind::coordinate; }
bool is_plain(const Term& term) { return is_coordinate(term.atom) || term.atom.kind == Atom::Kind::offset; }

/// The source axis that one of the target's indices is solved for, and its factor in that index.
struct Pivot {
  int axis;
  std::int64_t factor;
  /// If the factor is a stride, the source axis of the window's taps, which is solved for too.
  std::optional<int> taps = std::nullopt;
};

/// Returns the pivot of the target's index along `axis`. That is the index's longest source axis, which must appear in
/// no other index. The other source axes in the index must form a small window, or the gather would mostly visit points
/// that nothing maps to. The pivot must take unit steps, unless `allows_strides` and the window's one axis does.
std::optional<Pivot> pivot_of(const Point& point, std::size_t axis, bool allows_strides) {
  std::vector<Term> window;
  std::ranges::copy_if(point[axis].terms(), std::back_inserter(window), is_coordinate, &Term::atom);
  if (window.empty()) return std::nullopt;
  const auto longest = std::ranges::max_element(window, {}, [](const Term& term) { return term.atom.range.high; });
  Pivot pivot{static_cast<int>(longest->atom.id), longest->factor};
  window.erase(longest);

  const auto is_shared = [&](int source_axis) {
    return std::ranges::count_if(point, [&](const Index& index) { return index.mentions(source_axis); }) > 1;
  };
  const auto is_long = [](const Term& term) { return term.atom.range.high >= 2 * kTinyExtent; };
  if (is_shared(pivot.axis) || std::ranges::any_of(window, is_long)) return std::nullopt;
  if (std::abs(pivot.factor) == 1) return pivot;
  if (!allows_strides || pivot.factor < 0 || window.size() != 1 || window[0].factor != 1) return std::nullopt;
  pivot.taps = static_cast<int>(window[0].atom.id);
  return is_shared(*pivot.taps) ? std::nullopt : std::optional(pivot);
}

/// Returns the gather that reads what the scatter by `map` would write, if the map is simple enough to solve.
std::optional<Inverse> invert(const IndexMap& map, const Shape& source, const Shape& target, bool allows_strides) {
  if (!map.bounds.empty()) return std::nullopt;
  std::vector<std::optional<Pivot>> pivots;
  Axes solved;
  for (std::size_t axis = 0; axis < map.point.size(); ++axis) {
    const Index& index = map.point[axis];
    if (!std::ranges::all_of(index.terms(), is_plain)) return std::nullopt;
    const std::optional<Pivot>& pivot = pivots.emplace_back(pivot_of(map.point, axis, allows_strides));
    if (pivot) {
      solved.add(pivot->axis);
      if (pivot->taps) solved.add(*pivot->taps);
    } else if (index.mentions(is_coordinate)) {
      return std::nullopt;
    }
  }

  Inverse inverse{target, {Point(source.rank())}};
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (solved.has(axis) || source[axis] == 1) continue;
    inverse.map.point[axis] = Index::coordinate(inverse.shape.rank(), source[axis]);
    inverse.shape.push_back(source[axis]);
  }
  for (int axis = 0; axis < target.rank(); ++axis) {
    // The entries of the pivot and its taps are still 0 here, so this is the index without them.
    const Index rest = map.point[axis].substitute(
        [&](const Atom& atom) { return is_coordinate(atom) ? inverse.map.point[atom.id] : Index(atom); });
    const Index difference = Index::coordinate(axis, target[axis]) - rest;
    const std::optional<Pivot>& pivot = pivots[axis];
    if (!pivot) {
      inverse.map.bounds.push_back({difference, 1});
    } else if (!pivot->taps) {
      inverse.map.point[pivot->axis] = difference * pivot->factor;
    } else {
      // The sum runs over the windows that may cover the element, from the last one back.
      const std::int64_t stride = pivot->factor, windows = ceil_div(source[*pivot->taps], stride);
      const Index back = Index::coordinate(inverse.shape.rank(), windows);
      if (windows > 1) inverse.shape.push_back(windows);
      inverse.map.point[pivot->axis] = floor_div(difference, stride) - back;
      inverse.map.point[*pivot->taps] = floor_mod(difference, stride) + back * stride;
    }
  }
  if (inverse.shape.rank() > kMaxRank) return std::nullopt;
  return inverse;
}

class Simplifier {
 public:
  explicit Simplifier(SimplifyOptions options) : options_(options) {}

  Simplified run(const Program& program) {
    std::vector<ValueId> renamed;
    result_.program.values.reserve(program.values.size());
    for (Value value : program.values) {
      for (ValueId& operand : value.operands) operand = renamed[operand];
      const bool kept = std::exchange(value.kept, false);
      renamed.push_back(rewrite(std::move(value)));
      result_.program.values.back().kept = kept;
      result_.origin.resize(result_.program.size(), static_cast<ValueId>(renamed.size()) - 1);
    }
    return without_dead_values(std::move(result_));
  }

 private:
  /// Appends the values that replace `value`, and returns the last, which equals it.
  ValueId rewrite(Value value) {
    const auto is_empty = [this](ValueId id) { return at(id).shape.numel() == 0; };
    if (value.kind() != Kind::opaque && std::ranges::any_of(value.operands, is_empty)) {
      if (value.kind() == Kind::reindex || value.kind() == Kind::reindex_reduce) {
        return apply(Prim::cast, value, {value.operands[1]});
      }
      return constant(value.dtype, identity_of(value.operation.combine, value.dtype), value.shape);
    }
    if (value.kind() == Kind::reindex_reduce) {
      const bool into_constant = at(value.operands[1]).kind() == Kind::scalar;
      if (const auto gather = into_constant ? as_gather(value) : std::nullopt) return *gather;
      if (options_.widens_crowded_scatters && may_add_many_terms_to_a_cell(value)) return in_float64(std::move(value));
      if (into_constant || at(value.operands[1]).shape != value.shape) {
        value.operands[1] = apply(Prim::cast, value, {value.operands[1]});
        result_.program.values.back().is_private_base = true;
      }
    }
    return add(std::move(value));
  }

  bool may_add_many_terms_to_a_cell(const Value& scatter) const {
    if (scatter.dtype != Dtype::float32 || scatter.operation.combine != Combine::add) return false;
    std::int64_t terms = at(scatter.operands[0]).shape.numel() / scatter.shape.numel();
    for (int position = 2; position < scatter.operands.size(); ++position) {
      terms = std::max(terms, at(scatter.operands[position]).shape.numel());
    }
    return terms > kMostFloat32ScatterTerms;
  }

  ValueId in_float64(Value scatter) {
    const auto cast = [this](ValueId id, Dtype dtype, const Shape& shape) {
      return add({{.kind = Kind::elementwise, .prim = Prim::cast}, dtype, shape, {id}});
    };
    const Shape shape = scatter.shape;
    scatter.dtype = Dtype::float64;
    scatter.operands[0] = cast(scatter.operands[0], Dtype::float64, at(scatter.operands[0]).shape);
    scatter.operands[1] = cast(scatter.operands[1], Dtype::float64, shape);
    result_.program.values.back().is_private_base = true;
    return cast(add(std::move(scatter)), Dtype::float32, shape);
  }

  std::optional<ValueId> as_gather(const Value& scatter) {
    const ValueId source = scatter.operands[0];
    const ValueId base = scatter.operands[1];
    const Combine combine = scatter.operation.combine;
    std::optional<Inverse> inverse =
        invert(scatter.operation.map(), at(source).shape, scatter.shape, options_.gathers_strided_windows);
    if (!inverse) return std::nullopt;
    const Axes summed{Axes::all(inverse->shape.rank()).bits & ~Axes::all(scatter.shape.rank()).bits};
    if (combine == Combine::assign && !summed.empty()) return std::nullopt;

    const ValueId fill =
        combine == Combine::assign ? base : constant(scatter.dtype, identity_of(combine, scatter.dtype), {1});
    const Operation gather{.kind = Kind::reindex, .detail = std::make_shared<const Detail>(std::move(inverse->map))};
    ValueId result = add({gather, scatter.dtype, inverse->shape, {source, fill}, scatter.first_argument});
    if (combine == Combine::assign) return result;
    if (!summed.empty()) {
      result =
          add({{.kind = Kind::reduce, .combine = combine, .axes = summed}, scatter.dtype, scatter.shape, {result}});
    }
    return apply(prim_of(combine), scatter, {base, result});
  }

  const Value& at(ValueId id) const { return result_.program[id]; }

  ValueId add(Value value) {
    result_.program.values.push_back(std::move(value));
    return result_.program.size() - 1;
  }

  ValueId constant(Dtype dtype, std::int64_t bits, const Shape& shape) {
    return add({.operation = {.kind = Kind::scalar}, .dtype = dtype, .shape = shape, .constant = bits});
  }

  ValueId apply(Prim prim, const Value& like, const SmallVector<ValueId, 3>& operands) {
    return add({{.kind = Kind::elementwise, .prim = prim}, like.dtype, like.shape, operands});
  }

  const SimplifyOptions options_;
  Simplified result_;
};

}  // namespace

Simplified simplify(const Program& program, SimplifyOptions options) { return Simplifier(options).run(program); }

Simplified without_dead_values(Simplified simplified) {
  Program& program = simplified.program;
  std::vector<bool> needed(program.size());
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    if (program[id].kept && program[id].kind() != Kind::buffer) needed[id] = true;
    if (!needed[id]) continue;
    for (const ValueId operand : program[id].operands) needed[operand] = true;
  }
  Simplified alive;
  alive.program.values.reserve(needed.size());
  std::vector<ValueId> renamed(needed.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    if (!needed[id]) continue;
    renamed[id] = alive.program.size();
    for (ValueId& operand : alive.program.values.emplace_back(std::move(program[id])).operands) {
      operand = renamed[operand];
    }
    alive.origin.push_back(simplified.origin[id]);
  }
  return alive;
}

}  // namespace jute::jit
