#include "jit/passes/fusion/expand_sums.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <map>
#include <memory>
#include <ranges>
#include <set>
#include <utility>

#include "jit/ir/points.h"

namespace jute::jit {
namespace {

constexpr int kNoKernel = -1;
/// How many operators deep a sum's term is taken apart. This bounds the recursion and the work for each sum.
constexpr int kDeepestTerm = 8;
/// The parts of a sum may be far larger than the sum. In this dtype they neither overflow nor cancel its digits.
constexpr Dtype kWide = Dtype::float64;

bool is_float_sum(const Program& program, const Value& value) {
  return is_reduction(program, value) && value.operation.combine == Combine::add && is_float(value.dtype);
}

bool is_costly(const Program& program, const Value& value) {
  return is_heavy(value.kind()) || value.kind() == Kind::reindex_reduce || is_reduction(program, value);
}

bool is_elementwise(const Value& value, Prim prim) {
  return value.kind() == Kind::elementwise && value.operation.prim == prim;
}

/// Whether `value` is a reindex that reads no indices from memory.
bool is_view(const Value& value) { return value.kind() == Kind::reindex && value.operands.size() == 2; }

/// Where each value stands among the kernels, which are numbered in the order in which they run.
struct Order {
  Order(const Program& program, const Fusion& fusion)
      : kernel_of(program.size(), kNoKernel), waits_for(program.size(), kNoKernel) {
    for (int kernel = 0; kernel < std::ssize(fusion.kernels); ++kernel) {
      for (const KernelRoot& root : fusion.kernels[kernel].roots) kernel_of[root.value] = kernel;
    }
    for (ValueId id = 0; id < program.size(); ++id) {
      for (const ValueId operand : program[id].operands) waits_for[id] = std::max(waits_for[id], waits_for[operand]);
      if (is_costly(program, program[id])) waits_for[id] = std::max(waits_for[id], kernel_of[id]);
    }
  }

  /// By value: the kernel that computes it, if it is a root.
  std::vector<int> kernel_of;
  /// By value: the last kernel with a reduction, scatter or heavy node that the value depends on.
  std::vector<int> waits_for;
};

/// The sum of some terms, and the sum of each term times infinity. An infinite factor scales the second, which is NaN
/// if a term is 0 or two differ in sign. It is unknown for terms that are added up from parts.
struct Sums {
  ValueId plain;
  std::optional<ValueId> infinite;
};

/// Expands one sum. Ids of `program` are called old; those of the values that it writes into `result` are new.
class Expander {
 public:
  Expander(const Program& program, const Order& order, ValueId sum, const std::vector<ValueId>& renamed,
           Program& result)
      : program_(program),
        order_(order),
        renamed_(renamed),
        result_(result),
        sum_(program[sum]),
        term_(sum_.operands[0]),
        points_(program[term_].shape),
        narrow_(without(points_, sum_.operation.axes)),
        awaited_(order.waits_for[term_]) {}

  /// Returns the new value that equals the sum, with its reduced axes kept. If there is none, it may leave dead values.
  std::optional<ValueId> run(const FusedKernel& awaited) {
    for (const KernelRoot& root : awaited.roots) {
      const Value& other = program_[root.value];
      if (is_float_sum(program_, other) && other.operation.axes == sum_.operation.axes &&
          program_[other.operands[0]].shape == points_) {
        note_visited(other.operands[0], kDeepestTerm);
      }
    }
    if (visited_.empty()) return std::nullopt;
    const Value& term = program_[term_];
    std::optional<ValueId> wide;
    if (is_elementwise(term, Prim::multiply) && term.operands[0] == term.operands[1]) {
      wide = sum_of_squares(program_[term.operands[0]]);
    } else if (const std::optional<Sums> sums = linear_sum(term_, kDeepestTerm)) {
      wide = sums->plain;
    }
    return wide ? std::optional(cast(*wide, sum_.dtype)) : std::nullopt;
  }

 private:
  // What is known of old values

  bool is_late(ValueId id) const { return order_.waits_for[id] == awaited_; }

  /// Returns the summed axes as axes of `value`, which broadcasts to the points.
  Axes summed_axes_of(const Value& value) const {
    return {sum_.operation.axes.bits >> (points_.rank() - value.shape.rank())};
  }

  bool is_narrow(const Value& value) const { return without(value.shape, summed_axes_of(value)) == value.shape; }

  /// Whether `id` is the same in all the terms of each result.
  bool is_constant(ValueId id, int depth) const {
    const Value& value = program_[id];
    if (is_narrow(value) || value.kind() == Kind::scalar) return true;
    if (depth == 0) return false;
    const auto is_constant_too = [&](ValueId operand) { return is_constant(operand, depth - 1); };
    if (value.kind() == Kind::elementwise) return std::ranges::all_of(value.operands, is_constant_too);
    if (!is_view(value) || !value.operation.map().bounds.empty()) return false;
    const auto moves = [&](const Index& index) {
      return index.mentions([&](const Atom& atom) {
        return atom.kind == Atom::Kind::coordinate && summed_axes_of(value).has(static_cast<int>(atom.id));
      });
    };
    return std::ranges::none_of(value.operation.map().point, moves) && is_constant_too(value.operands[1]);
  }

  void note_visited(ValueId id, int depth) {
    if (!visited_.insert(id).second || depth == 0 || program_[id].kind() != Kind::elementwise) return;
    for (const ValueId operand : program_[id].operands) note_visited(operand, depth - 1);
  }

  /// Whether the awaited kernel can sum `id` without reading more memory.
  bool is_at_hand(ValueId id, int depth) const {
    if (is_late(id)) return false;
    if (visited_.contains(id) || is_constant(id, depth)) return true;
    return depth > 0 && program_[id].kind() == Kind::elementwise &&
           std::ranges::all_of(program_[id].operands, [&](ValueId operand) { return is_at_hand(operand, depth - 1); });
  }

  // New values

  ValueId add(Value value) {
    result_.values.push_back(std::move(value));
    return result_.size() - 1;
  }

  ValueId apply(Prim prim, const Shape& shape, const SmallVector<ValueId, 3>& operands) {
    return add({{.kind = Kind::elementwise, .prim = prim}, result_[operands[0]].dtype, shape, operands});
  }

  ValueId cast(ValueId id, Dtype dtype) {
    return add({{.kind = Kind::elementwise, .prim = Prim::cast}, dtype, result_[id].shape, {id}});
  }

  ValueId zero(Dtype dtype) {
    return add({.operation = {.kind = Kind::scalar}, .dtype = dtype, .shape = {1}, .constant = 0});
  }

  ValueId number(double value) {
    return add({.operation = {.kind = Kind::scalar},
                .dtype = kWide,
                .shape = {1},
                .constant = std::bit_cast<std::int64_t>(value)});
  }

  /// Returns `value` where `tested` is finite, and `other` elsewhere.
  ValueId if_finite(ValueId tested, ValueId value, ValueId other) {
    const ValueId nothing = apply(Prim::subtract, narrow_, {tested, tested});
    const ValueId is_finite =
        add({{.kind = Kind::elementwise, .prim = Prim::equal}, Dtype::boolean, narrow_, {nothing, number(0)}});
    return add({{.kind = Kind::elementwise, .prim = Prim::select}, kWide, narrow_, {is_finite, value, other}});
  }

  /// Returns `value` in `shape`, with the nearest float32 for an infinity.
  ValueId made_finite(ValueId value, const Shape& shape) {
    constexpr double kLargest = std::numeric_limits<float>::max();
    return apply(Prim::minimum, shape, {apply(Prim::maximum, shape, {value, number(-kLargest)}), number(kLargest)});
  }

  ValueId total(ValueId terms) { return add({sum_.operation, result_[terms].dtype, narrow_, {terms}}); }

  /// Returns old value `id` at the first term of each result. Cheap values are computed again there, since a slice of
  /// one would be a reason to store all of it.
  ValueId at_first_term(ValueId id, int depth) {
    const Value& value = program_[id];
    if (is_narrow(value)) return renamed_[id];
    if (const auto known = firsts_.find(id); known != firsts_.end()) return known->second;
    const Axes axes = summed_axes_of(value);
    Value first = value;
    first.shape = without(value.shape, axes);
    first.kept = first.is_private_base = false;
    const bool is_stored_before = order_.kernel_of[id] != kNoKernel && order_.kernel_of[id] < awaited_;
    const bool descends = depth > 0 && !is_stored_before;
    IndexMap map{coordinates_of(first.shape)};
    if (descends && value.kind() == Kind::elementwise) {
      for (ValueId& operand : first.operands) operand = at_first_term(operand, depth - 1);
    } else if (descends && is_view(value)) {
      const Point point = std::exchange(map, value.operation.map()).point;
      const auto move = [&](const Atom& atom) {
        return atom.kind == Atom::Kind::coordinate ? point[atom.id] : Index(atom);
      };
      for (Index& index : map.point) index = index.substitute(move);
      for (Bound& bound : map.bounds) bound.index = bound.index.substitute(move);
      first.operation.detail = std::make_shared<const Detail>(std::move(map));
      first.operands = {renamed_[value.operands[0]], at_first_term(value.operands[1], depth - 1)};
    } else if (value.kind() != Kind::scalar) {
      first.operation = {.kind = Kind::reindex, .detail = std::make_shared<const Detail>(std::move(map))};
      first.operands = {renamed_[id], zero(value.dtype)};
    }
    return firsts_[id] = add(std::move(first));
  }

  /// Returns the sums of old value `id`, if that is made of values at hand by adding them, and scaling them by
  /// constants. A constant that is added stays in its term: x - mean is exact where the mean is large, and sum(x) is
  /// not.
  std::optional<Sums> linear_sum(ValueId id, int depth) {
    const Value& value = program_[id];
    if (depth == 0 || value.shape != points_ || is_constant(id, depth)) return std::nullopt;
    if (const auto known = sums_.find(id); known != sums_.end()) return known->second;
    if (is_at_hand(id, depth)) {
      const ValueId infinity = cast(number(std::numeric_limits<double>::infinity()), value.dtype);
      const ValueId infinite = total(apply(Prim::multiply, points_, {renamed_[id], infinity}));
      return sums_[id] = {total(cast(renamed_[id], kWide)), cast(infinite, kWide)};
    }
    const Prim prim = value.operation.prim;
    if (is_elementwise(value, Prim::add) || is_elementwise(value, Prim::subtract)) {
      const auto left = linear_sum(value.operands[0], depth - 1), right = linear_sum(value.operands[1], depth - 1);
      if (!left || !right) return std::nullopt;
      return sums_[id] = {apply(prim, narrow_, {left->plain, right->plain}), std::nullopt};
    }
    const bool negates = is_elementwise(value, Prim::negative);
    if (!negates && !is_elementwise(value, Prim::multiply)) return std::nullopt;
    ValueId factor = value.operands[0], scaled = value.operands.back();
    if (is_constant(scaled, depth - 1)) std::swap(factor, scaled);
    const std::optional<Sums> part = linear_sum(scaled, depth - 1);
    if (!part || (!negates && !(part->infinite && is_constant(factor, depth - 1)))) return std::nullopt;
    const ValueId k = negates ? number(-1) : cast(at_first_term(factor, depth - 1), kWide);
    const ValueId plain = apply(Prim::multiply, narrow_, {k, part->plain});
    if (!part->infinite) return sums_[id] = {plain, std::nullopt};
    const ValueId infinite = apply(Prim::multiply, narrow_, {k, *part->infinite});
    return sums_[id] = {negates ? plain : if_finite(k, plain, infinite), infinite};
  }

  /// Returns the sum of the squares of `difference`, if that is between a value at hand and a constant.
  std::optional<ValueId> sum_of_squares(const Value& difference) {
    if (!is_elementwise(difference, Prim::subtract)) return std::nullopt;
    ValueId x = difference.operands[0], centre = difference.operands[1];
    if (is_late(x)) std::swap(x, centre);
    if (program_[x].shape != points_ || !is_at_hand(x, kDeepestTerm) || !is_constant(centre, kDeepestTerm)) {
      return std::nullopt;
    }
    // The terms get a pivot of their own shape. They would not inline a narrow one, and storing it takes a kernel.
    const ValueId first = cast(at_first_term(x, kDeepestTerm), kWide), pivot = made_finite(first, narrow_);
    const ValueId shifted = apply(Prim::subtract, points_, {cast(renamed_[x], kWide), made_finite(first, points_)});
    const ValueId linear = total(shifted), squares = total(apply(Prim::multiply, points_, {shifted, shifted}));

    // With s = x - pivot and c = centre - pivot, the sum of (s - c)^2 is sum(s^2) + c * (n * c - 2 * sum(s)).
    const std::int64_t terms = points_.numel() / narrow_.numel();
    const ValueId offset = apply(Prim::subtract, narrow_, {cast(at_first_term(centre, kDeepestTerm), kWide), pivot});
    const ValueId offsets = apply(Prim::multiply, narrow_, {offset, number(static_cast<double>(terms))});
    const ValueId slope = apply(Prim::subtract, narrow_, {offsets, apply(Prim::add, narrow_, {linear, linear})});
    const ValueId expanded = apply(Prim::add, narrow_, {squares, apply(Prim::multiply, narrow_, {offset, slope})});
    // About a finite centre, an infinite x makes the sum infinite, where the parts above may give NaN.
    return if_finite(offset, if_finite(squares, expanded, squares), expanded);
  }

  const Program& program_;
  const Order& order_;
  const std::vector<ValueId>& renamed_;
  Program& result_;
  const Value& sum_;
  const ValueId term_;
  /// The shape of the terms, and that shape with a size of 1 along the summed axes.
  const Shape points_, narrow_;
  /// The last kernel that the terms wait for.
  const int awaited_;
  /// The old values that the awaited kernel's sums compute at each point.
  std::set<ValueId> visited_;
  /// What at_first_term and linear_sum have made of old values.
  std::map<ValueId, ValueId> firsts_;
  std::map<ValueId, Sums> sums_;
};

/// Whether `id` is a sum that waits for an earlier kernel, and whose own kernel would make no pass without its sums.
bool takes_a_pass(const Program& program, const Fusion& fusion, const Order& order, ValueId id) {
  if (!is_float_sum(program, program[id]) || program[id].dtype != Dtype::float32) return false;
  if (order.kernel_of[id] == kNoKernel) return false;
  const ValueId term = program[id].operands[0];
  const auto is_needed_anyway = [&](ValueId written) {
    const Reason reason = fusion.roots.reasons[written];
    return program[written].shape.numel() >= program[term].shape.numel() && reason != Reason::shared &&
           reason != Reason::running_sum;
  };
  return order.waits_for[term] != kNoKernel && order.waits_for[term] < order.kernel_of[id] &&
         std::ranges::none_of(fusion.kernels[order.kernel_of[id]].writes, is_needed_anyway);
}

}  // namespace

std::optional<Simplified> expand_sums(const Simplified& simplified, const Fusion& fusion, const Policy& policy) {
  if (!policy.has_fast_float64) return std::nullopt;
  const Program& program = simplified.program;
  const Order order(program, fusion);
  const auto is_candidate = [&](ValueId id) { return takes_a_pass(program, fusion, order, id); };
  if (std::ranges::none_of(std::views::iota(0, program.size()), is_candidate)) return std::nullopt;

  Simplified result;
  std::vector<ValueId> renamed;
  bool has_changed = false;
  for (ValueId id = 0; id < program.size(); ++id) {
    Value value = program[id];
    for (ValueId& operand : value.operands) operand = renamed[operand];
    if (is_candidate(id)) {
      const FusedKernel& awaited = fusion.kernels[order.waits_for[program[id].operands[0]]];
      if (const auto expanded = Expander(program, order, id, renamed, result.program).run(awaited)) {
        value.operation = {.kind = Kind::reshape};
        value.operands = {*expanded};
        has_changed = true;
      }
    }
    renamed.push_back(result.program.size());
    result.program.values.push_back(std::move(value));
    result.origin.resize(result.program.size(), simplified.origin[id]);
  }
  return has_changed ? std::optional(without_dead_values(std::move(result))) : std::nullopt;
}

}  // namespace jute::jit
