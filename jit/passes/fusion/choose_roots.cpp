#include "jit/passes/fusion/choose_roots.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "jit/ir/narrow_product.h"
#include "jit/ir/nest.h"
#include "jit/ir/points.h"
#include "jit/ir/size_classes.h"
#include "jit/plan/heavy_node.h"

namespace jute::jit {
namespace {

/// Up to this cost, computing a value again is as quick as storing and loading it.
constexpr int kCheapToRepeat = 8;
/// The same limit for a value that is broadcast, if storing it takes no kernel of its own. A division is over it.
constexpr int kCheapToBroadcast = 6;
/// The same limit for a value that, if stored, would wait in memory while other kernels run.
constexpr int kCheapToRepeatLater = 28;
/// The same again, if a source as large as the value would then wait in its place. That saves only the store.
constexpr int kCheapToRepeatFromSource = 14;
/// The most Weight::code in one stage. More is slow to compile.
constexpr int kLargestStage = 256;
/// How many reshapes and reindexes a heavy node looks through for an operand.
constexpr int kLongestViewChain = 16;
/// How deep gathers by data and tests of bounds may nest in a stage. The time to compile them grows faster than their
/// number. A division counts as several, since each inside another multiplies the size of an index expression.
constexpr int kDeepestNesting = 12, kNestingOfDivision = 3;
constexpr ValueId kNever = std::numeric_limits<ValueId>::max();

int long_axes(const Shape& shape) {
  return static_cast<int>(std::ranges::count_if(shape, [](std::int64_t size) { return size != 1; }));
}

bool is_dense_enough(const Index& address, const Shape& shape, Density density) {
  const int last = shape.rank() - 1;
  for (int axis = density == Density::whole ? 0 : last; axis <= last && density != Density::any; ++axis) {
    if (shape[axis] != 1 && address.factor_of(axis) != shape.stride(axis)) return false;
  }
  return true;
}

/// Follows at most `depth` reshapes and reindexes back from `operand`, to the earliest value that a heavy kernel can
/// read it from with strides alone.
StridedOperand trace(const Program& program, const Layouts& layouts, ValueId operand, Density density, int depth) {
  const Shape& shape = program[operand].shape;
  Point point = coordinates_of(shape);
  StridedOperand best{operand, layouts.address(operand, point)};
  // A kept value is stored anyway, and reading its source instead might store the same elements twice.
  for (ValueId id = operand; depth > 0 && (best.base != id || !program[id].kept); --depth) {
    std::optional<Point> source = look_through(program, program[id], point);
    if (!source || program[program[id].operands[0]].kind() == Kind::scalar) break;
    point = std::move(*source);
    id = program[id].operands[0];
    Index address = layouts.address(id, point);
    if (!address.divides() && is_dense_enough(address, shape, density)) best = {id, std::move(address)};
  }
  return best;
}

/// How a value is used. This is found for all values before any root is chosen.
struct Use {
  int users = 0;
  /// The sum over all users. A user counts as reading the whole value, unless it takes components, such as a point's x.
  std::int64_t elements_read = 0;
  /// How many users read the value at other points than their own, as a stencil's taps do.
  int shifted_users = 0;
  ValueId last_user = -1;
  /// How many heavy nodes come before the last user.
  int heavy_nodes_before = 0;
  /// Whether some two users have fewer than two heavy nodes between them.
  bool has_near_users = false;
  /// Whether some user sums over the batch. Another user that needs that sum is then likely in a later kernel.
  bool is_summed_over_batch = false;
  /// Whether it leads to a reduction down columns, whose innermost loop runs from row to row.
  bool is_read_down_columns = false;
  /// Whether some user reads each element many times.
  bool is_reread = false;
  /// Whether some user has more axes than the value, and whether some user has no more elements.
  bool is_broadcast = false, has_small_user = false;
  /// The first scatter whose base the value is.
  ValueId overwritten_by = kNever;
  /// Whether some user has more elements than the value.
  bool is_expanded = false;
  /// Whether the last user adds the value to another term, after a heavy node or a sum over the batch has come between.
  bool is_added_to_later = false;
  /// Set if a user needs the value in memory.
  Reason demand = Reason::inlined;
};

/// How often a user reads each element of an operand.
enum class Reading : std::uint8_t {
  once,
  /// One element serves a whole row, so it is computed outside the row's loop.
  per_row,
  repeatedly,
};

/// Whether a reindex only shifts its source, as a pad or a part of a concatenation does.
bool only_shifts(const Value& value) {
  const Point& point = value.operation.map().point;
  for (int axis = 0; axis < value.shape.rank(); ++axis) {
    if (axis >= std::ssize(point) || !(point[axis] - Index::coordinate(axis, value.shape[axis])).is_constant())
      return false;
  }
  return true;
}

Reading reading_of(const Program& program, const Layouts& layouts, ValueId user, const Use& use, int position) {
  const Value& value = program[user];
  const Shape& operand = program[value.operands[position]].shape;
  const bool is_source = value.kind() == Kind::reindex && position == 0;
  if (is_source && value.operands.size() > 2) return Reading::repeatedly;
  if ((!is_source && value.kind() != Kind::elementwise) || 2 * operand.numel() > value.shape.numel() ||
      (is_source && only_shifts(value))) {
    return Reading::once;
  }

  const auto varies_along = [&](int axis) {
    if (is_source) {
      return std::ranges::any_of(value.operation.map().point, [&](const Index& index) { return index.mentions(axis); });
    }
    const int own = axis - (value.shape.rank() - operand.rank());
    return own >= 0 && operand[own] != 1;
  };
  bool is_in_row = false;
  // The first axis never counts as tiny: it is the batch, whose size must not change the kernel.
  const int inner = layouts.inner_axis(user);
  if (use.is_read_down_columns || (inner > 0 && value.shape[inner] <= kTinyExtent)) return Reading::repeatedly;
  for (const int axis : layouts.order(user)) {
    if (value.shape[axis] == 1) continue;
    if (is_in_row && varies_along(axis)) return Reading::repeatedly;
    is_in_row = !varies_along(axis);
  }
  return is_in_row ? Reading::per_row : Reading::repeatedly;
}

/// Whether `value` is a slice of its source's tiny last axis.
bool takes_components(const Program& program, const Value& value) {
  if (value.kind() != Kind::reindex || value.operands.size() > 2) return false;
  const Shape& source = program[value.operands[0]].shape;
  return source.rank() > 1 && source.back() <= kTinyExtent && value.shape.numel() < source.numel() &&
         value.shape.numel() % (source.numel() / source.back()) == 0;
}

/// Whether `value` adds two operands of its own shape, neither of them a scalar.
bool is_full_size_sum(const Program& program, const Value& value) {
  const auto is_full_size = [&](ValueId id) {
    return program[id].shape == value.shape && program[id].kind() != Kind::scalar;
  };
  return value.kind() == Kind::elementwise && value.operation.prim == Prim::add &&
         std::ranges::all_of(value.operands, is_full_size);
}

/// Returns the terms of `reduction`, before any cast that only lets it run in float64.
ValueId summed_by(const Program& program, const Value& reduction) {
  const Value& terms = program[reduction.operands[0]];
  const bool is_cast = terms.kind() == Kind::elementwise && terms.operation.prim == Prim::cast;
  return is_cast && terms.dtype == Dtype::float64 ? terms.operands[0] : reduction.operands[0];
}

std::vector<Use> find_uses(const Program& program, const Layouts& layouts, bool fuse, Roots& roots) {
  std::vector<Use> uses(program.size());
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const Value& value = program[id];
    for (const ValueId operand : value.operands) {
      const bool is_column_sum = is_reduction(program, value) && !value.operation.axes.has(layouts.inner_axis(operand));
      const bool leads_to_one =
          uses[id].is_read_down_columns && value.kind() == Kind::elementwise && value.shape == program[operand].shape;
      uses[operand].is_read_down_columns |= is_column_sum || leads_to_one;
    }
  }
  int heavy_nodes = 0;
  ValueId last_heavy = 0, last_batch_sum = 0;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    if (is_heavy(value.kind())) {
      ++heavy_nodes;
      last_heavy = id;
    }
    if (value.kind() == Kind::reduce && value.operation.axes.has(0)) {
      last_batch_sum = id;
      uses[summed_by(program, value)].is_summed_over_batch = true;
    }
    for (int position = 0; position < value.operands.size(); ++position) {
      const ValueId operand = value.operands[position];
      if (is_heavy(value.kind())) {
        const StridedOperand strided =
            trace(program, layouts, operand, density_wanted(value.kind(), position), fuse ? kLongestViewChain : 0);
        if (!is_passed_as_word(program, value, position)) uses[strided.base].demand = Reason::heavy_operand;
        roots.heavy_operands[id].push_back(strided);
        continue;
      }
      Use& use = uses[operand];
      if (value.kind() == Kind::opaque) use.demand = Reason::opaque_operand;
      if (std::exchange(use.last_user, id) != id) {
        use.has_near_users |= use.users++ > 0 && heavy_nodes - use.heavy_nodes_before < 2;
        use.heavy_nodes_before = heavy_nodes;
        use.shifted_users += position == 0 && value.kind() == Kind::reindex ? 1 : 0;
        use.elements_read +=
            (position == 0 && takes_components(program, value) ? value : program[operand]).shape.numel();
      }
      const bool follows_batch_sum =
          last_batch_sum > operand && program[last_batch_sum].shape.numel() == value.shape.numel();
      use.is_added_to_later = is_full_size_sum(program, value) && (last_heavy > operand || follows_batch_sum);
      use.is_expanded |= value.shape.numel() > program[operand].shape.numel() && value.kind() != Kind::reindex_reduce;
      use.is_reread |= reading_of(program, layouts, id, uses[id], position) == Reading::repeatedly;
      use.is_broadcast |= long_axes(value.shape) > long_axes(program[operand].shape);
      use.has_small_user |= value.shape.numel() <= program[operand].shape.numel() && value.kind() != Kind::reshape;
      if (value.kind() == Kind::reindex_reduce && position == 1) {
        use.demand = Reason::scatter_base;
        use.overwritten_by = std::min(use.overwritten_by, id);
      }
    }
  }
  return uses;
}

Reason reason_by_kind(const Program& program, const Value& value) {
  if (value.kind() == Kind::buffer) return Reason::buffer;
  if (value.kind() == Kind::opaque) return Reason::opaque;
  if (value.kept) return Reason::kept;
  if (is_heavy(value.kind())) return Reason::heavy;
  if (value.kind() == Kind::reindex_reduce) return Reason::scatter;
  return is_reduction(program, value) ? Reason::reduction : Reason::inlined;
}

/// Returns, for each value, the last value that it might be inlined into.
std::vector<ValueId> find_last_readers(const Program& program) {
  std::vector<ValueId> last_readers(program.size(), -1);
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const ValueId reader = reason_by_kind(program, program[id]) == Reason::inlined ? last_readers[id] : id;
    for (const ValueId operand : program[id].operands) last_readers[operand] = std::max(last_readers[operand], reader);
  }
  return last_readers;
}

/// Whether value `id` is one addition in a sum whose terms come from kernels of their own, as in a loop. If the
/// additions were inlined, all the terms would be in memory at once, and each number of terms would compile a new
/// kernel. As roots, they add each term as it comes, and a matmul's term is added in its epilogue.
bool is_running_sum(const Program& program, const std::vector<Use>& uses, ValueId id) {
  const auto dies = [&](ValueId term) {
    const Kind kind = program[term].kind();
    return (is_heavy(kind) || kind == Kind::reindex_reduce) && !program[term].kept && uses[term].users == 1;
  };
  return is_full_size_sum(program, program[id]) &&
         ((uses[id].users == 1 && uses[id].is_added_to_later) || std::ranges::any_of(program[id].operands, dies));
}

/// What a reader pays for one element of a value, with everything that is inlined into that value.
struct Weight {
  /// On the scale of Cost.
  int work = 0;
  /// The size of the generated code. Unlike `work`, it also counts the operations that only move the element.
  int code = 0;
  /// The elements of the roots that the value reads, apart from those that stay in memory anyway or are broadcast.
  std::int64_t pinned = 0;
  int nesting = 0;
  /// The first scatter that overwrites a root of which the value reads a part.
  ValueId deadline = kNever;
};

/// Returns what finding an element's source adds to Weight::nesting.
int nesting_of(const Program& program, const Value& value) {
  if (value.kind() != Kind::reindex && value.kind() != Kind::reshape) return 0;
  const Shape& source = program[value.operands[0]].shape;
  const bool is_reshape = value.kind() == Kind::reshape;
  const Point point =
      is_reshape ? reshaped(coordinates_of(value.shape), value.shape, source) : value.operation.map().point;
  if (std::ranges::any_of(point, &Index::divides)) return kNestingOfDivision;
  const auto is_inside = [](const Index& index, std::int64_t size) { return index.range().within(size); };
  return is_reshape || (value.operands.size() == 2 && std::ranges::equal(point, source, is_inside)) ? 0 : 1;
}

Weight weigh(const Program& program, const Layouts& layouts, ValueId id, const Use& use,
             const std::vector<Weight>& weights) {
  const Value& value = program[id];
  if (value.kind() == Kind::scalar) return {};
  const bool computes = value.kind() == Kind::elementwise || value.kind() == Kind::coordinate;
  const int own = computes ? static_cast<int>(primitive(value.operation.prim).cost) : 0;
  Weight total{own, std::max(own, 1)};
  for (const auto* operand = value.operands.begin(); operand != value.operands.end(); ++operand) {
    if (std::find(value.operands.begin(), operand, *operand) != operand) continue;
    const Reading reading = reading_of(program, layouts, id, use, static_cast<int>(operand - value.operands.begin()));
    const Weight& part = weights[*operand];
    total = {total.work + (reading == Reading::per_row ? 0 : part.work), total.code + part.code,
             std::min(total.pinned + (reading == Reading::once ? part.pinned : 0), kMaxElements),
             std::max(total.nesting, part.nesting)};
  }
  total.nesting += nesting_of(program, value);
  if (value.kind() != Kind::reduce) return total;
  const auto terms = static_cast<int>(program[value.operands[0]].shape.numel() / value.shape.numel());
  return {terms * (total.work + 1), terms * total.code, total.pinned, total.nesting};
}

/// Returns the most work that is better repeated than stored.
int cheap_to_repeat(const Value& value, const Use& use, const Weight& weight) {
  // A small value that is broadcast, such as a mean, can be stored by the kernel of a user of its own size.
  if (use.is_reread) return use.is_broadcast && use.has_small_user ? kCheapToBroadcast : kCheapToRepeat;
  if (weight.pinned > value.shape.numel()) return kCheapToRepeat;
  // Two distant users, such as an activation and its gradient. Recomputing holds no more memory between them.
  const bool is_used_later = use.users == 2 && !use.has_near_users;
  if (is_used_later && weight.pinned == 0) return kCheapToRepeatLater;
  return is_used_later || use.is_summed_over_batch ? kCheapToRepeatFromSource : kCheapToRepeat;
}

ValueId deadline_of(const Program& program, const std::vector<Use>& uses, ValueId id,
                    const std::vector<Weight>& weights) {
  const Value& value = program[id];
  const bool is_part = value.kind() == Kind::reindex && value.shape.numel() < program[value.operands[0]].shape.numel();
  ValueId deadline = is_part ? uses[value.operands[0]].overwritten_by : kNever;
  for (const ValueId operand : value.operands) deadline = std::min(deadline, weights[operand].deadline);
  return deadline;
}

}  // namespace

std::string_view explain(Reason reason) {
  switch (reason) {
    case Reason::kept: return "it was asked for, or will be read after this sync";
    case Reason::reduction: return "it is a reduction";
    case Reason::scatter: return "it is a scatter";
    case Reason::heavy: return "it has a schedule of its own";
    case Reason::heavy_operand: return "a matmul, convolution or attention reads it";
    case Reason::opaque: return "an opaque operator writes it";
    case Reason::opaque_operand: return "an opaque operator reads it";
    case Reason::scatter_base: return "a scatter writes into it";
    case Reason::read_before_scatter: return "it is computed from memory that a scatter then overwrites";
    case Reason::shared: return "it has several users, and is more expensive to repeat than to store";
    case Reason::reread: return "each element is read many times, and is more expensive to repeat than to store";
    case Reason::running_sum: return "it is a running sum";
    case Reason::too_deep:
    case Reason::too_long: return "a longer kernel would be slow to compile";
    case Reason::no_fuse: return "no_fuse is set";
    default: return "it is an input";
  }
}

Roots choose_roots(const Program& program, const Layouts& layouts, bool fuse, const std::vector<bool>& recomputed) {
  Roots roots;
  const std::vector<Use> uses = find_uses(program, layouts, fuse, roots);
  const std::vector<ValueId> last_readers = find_last_readers(program);
  std::vector<Weight> weights;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    const Use& use = uses[id];
    Reason reason = reason_by_kind(program, value);
    if (reason == Reason::inlined) reason = use.demand;
    Weight weight = reason == Reason::inlined ? weigh(program, layouts, id, use, weights) : Weight{};
    weight.deadline = deadline_of(program, uses, id, weights);
    if (reason == Reason::inlined && value.kind() != Kind::scalar && use.users > 0) {
      const int repeated = std::max(weight.work, (weight.work - kAccessCost) * (use.shifted_users - 1));
      const bool is_expensive = repeated > cheap_to_repeat(value, use, weight) && !recomputed[id];
      // A scatter can work in place only if no later kernel reads its base. So what is computed from a part of that
      // base is stored in time: as late as possible, but before it grows.
      const bool is_due = weight.deadline <= (use.is_expanded ? last_readers[id] : use.last_user);
      if (!fuse) {
        reason = Reason::no_fuse;
      } else if (is_due) {
        reason = Reason::read_before_scatter;
      } else if (is_running_sum(program, uses, id)) {
        reason = Reason::running_sum;
      } else if (is_expensive && (use.elements_read > value.shape.numel() || use.is_reread)) {
        reason = use.is_reread ? Reason::reread : Reason::shared;
      } else if (weight.code > kLargestStage || weight.nesting >= kDeepestNesting) {
        reason = weight.code > kLargestStage ? Reason::too_long : Reason::too_deep;
      }
    }
    roots.reasons.push_back(reason);
    const Weight stored{kAccessCost, kAccessCost, value.kept ? 0 : value.shape.numel()};
    weights.push_back(reason == Reason::inlined ? weight : stored);
  }
  return roots;
}

std::vector<bool> find_expanded(const Program& program) {
  std::vector<bool> expanded;
  std::vector<std::int64_t> largest_source;
  for (const Value& value : program.values) {
    const bool is_source = value.operands.empty() || reason_by_kind(program, value) != Reason::inlined ||
                           value.operation.prim == Prim::philox ||
                           (value.kind() == Kind::reindex && value.operands.size() > 2);
    std::int64_t largest = is_source ? value.shape.numel() : 0;
    for (const ValueId id : value.operands) largest = is_source ? largest : std::max(largest, largest_source[id]);
    largest_source.push_back(largest);
    // An unrolled reduction can shrink an expanded value again, as a pool does with its windows.
    expanded.push_back(value.shape.numel() > largest && std::ranges::all_of(value.operands, [&](ValueId id) {
                         const Shape& shape = program[id].shape;
                         return expanded[id] ||
                                (long_axes(shape) < long_axes(value.shape) && shape.numel() < value.shape.numel());
                       }));
  }
  // A table that every head or image reads whole, such as the cosines of positions, is small beside their work.
  std::vector<bool> is_table(program.size());
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const Value& user = program[id];
    if (is_table[id]) expanded[id] = false;
    for (const ValueId operand : user.operands) {
      const Shape& shape = program[operand].shape;
      const bool is_shared_by_outer_axis = user.kind() == Kind::elementwise && shape.back() == user.shape.back() &&
                                           long_axes(shape) < long_axes(user.shape) && shape.numel() <= kLargestTable;
      if (is_shared_by_outer_axis || (user.kind() == Kind::reshape && is_table[id])) is_table[operand] = true;
    }
  }
  return expanded;
}

bool is_reduction(const Program& program, const Value& value) {
  return value.kind() == Kind::reduce && !is_unrolled(value.operation, program[value.operands[0]].shape);
}

}  // namespace jute::jit
