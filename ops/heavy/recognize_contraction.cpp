#include "ops/heavy/recognize_contraction.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "ops/core/nodes.h"
#include "ops/heavy/product_nodes.h"
#include "ops/shape/movement.h"
#include "runtime/graph/shortcuts.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// With fewer rows, columns or terms than this, a fused loop does as well and needs no stored operands.
constexpr std::int64_t kLeastSize = 4;
constexpr int kMostMovesFollowed = 4;

/// One factor of the product: source[point] over the product's axes, and 0 out of range.
struct Factor {
  Var source;
  Point point;

  bool varies_along(int axis) const {
    return std::ranges::any_of(point, [&](const Index& index) { return index.mentions(axis); });
  }
  bool is_in_range() const {
    return std::ranges::equal(point, source.shape(),
                              [](const Index& i, std::int64_t size) { return i.range().within(size); });
  }
};

bool is_zero(const Var& fill) {
  const std::optional<Definition> definition = definition_of(fill);
  return definition && definition->operation.kind == Kind::scalar && definition->arguments[0] == 0;
}

/// If the factor's source is a reshape or a reindex, returns the same factor as a read of that node's operand. The
/// operand must be no larger, and be indexed by coordinates alone.
std::optional<Factor> before_move(const Factor& factor) {
  const std::optional<Definition> definition = definition_of(factor.source);
  if (!definition || !factor.is_in_range() || definition->operands.empty()) return std::nullopt;
  const Operation& operation = definition->operation;
  Factor earlier{definition->operands[0], {}};
  if (operation.kind == Kind::reshape) {
    earlier.point = unflatten(flatten(factor.point, factor.source.shape()), earlier.source.shape());
    return std::ranges::any_of(earlier.point, &Index::divides) ? std::nullopt : std::optional(earlier);
  }
  if (operation.kind != Kind::reindex || definition->operands.size() > 2 || !definition->arguments.empty() ||
      !operation.map().bounds.empty() || earlier.source.numel() > factor.source.numel()) {
    return std::nullopt;
  }
  for (const Index& index : operation.map().point) {
    earlier.point.push_back(index.substitute([&](const Atom& atom) { return factor.point[atom.id]; }));
  }
  return earlier.is_in_range() || is_zero(definition->operands[1]) ? std::optional(earlier) : std::nullopt;
}

/// Follows a factor back through reshapes and reindexes, and adds the Vars that it passes to `skipped`.
Factor traced(const Var& operand, const Shape& loop, std::vector<Var>& skipped) {
  Factor factor{operand, {}};
  for (int axis = 0; axis < operand.rank(); ++axis) {
    factor.point.push_back(Index::coordinate(loop.rank() - operand.rank() + axis, operand.shape()[axis]));
  }
  for (int moves = 0; moves < kMostMovesFollowed; ++moves) {
    std::optional<Factor> earlier = before_move(factor);
    if (!earlier) break;
    skipped.push_back(std::exchange(factor, std::move(*earlier)).source);
  }
  return factor;
}

Dims joined(std::initializer_list<Dims> lists) {
  Dims all;
  for (const Dims& list : lists) all.append(list);
  return all;
}

/// Removes `axis` from `list`, and returns whether it was there.
bool take(Dims& list, std::int64_t axis) {
  const auto* found = std::ranges::find(list, axis);
  if (found == list.end()) return false;
  list.erase(static_cast<int>(found - list.begin()));
  return true;
}

/// A sum of products, with the role of each axis that is longer than 1: batch, rows, columns or depth.
class Contraction {
 public:
  Contraction(const Shape& loop, Axes summed, Factor left, Factor right)
      : loop_(loop), left_(std::move(left)), right_(std::move(right)) {
    for (int axis = 0; axis < loop.rank(); ++axis) {
      if (loop[axis] == 1) continue;
      const bool in_left = left_.varies_along(axis), in_right = right_.varies_along(axis);
      if (in_left && in_right) {
        (summed.has(axis) ? depth_ : batch_).push_back(axis);
      } else if (summed.has(axis) || (!in_left && !in_right)) {
        is_regular_ = false;
      } else {
        (in_left ? rows_ : columns_).push_back(axis);
      }
    }
  }

  Var as_matmul() const {
    if (!is_regular_ || std::min({size(rows_), size(columns_), size(depth_)}) < kLeastSize) return {};
    const Dims left_axes = joined({batch_, rows_, depth_}), right_axes = joined({batch_, depth_, columns_});
    if (expands(left_, left_axes) || expands(right_, right_axes)) return {};
    const Shape batch = batch_.empty() ? Shape{} : Shape{size(batch_)};
    const Var product = node::matmul(arranged(left_, left_axes, matrices(batch, size(rows_), size(depth_))),
                                     arranged(right_, right_axes, matrices(batch, size(depth_), size(columns_))));
    return in_loop_order(product, joined({batch_, rows_, columns_}));
  }

  /// Tries the left factor as the image. Each window takes one row axis and one depth axis. The remaining rows become
  /// the samples, and the remaining depth becomes the channels.
  Var as_convolution() && {
    if (!is_regular_ || size(rows_) < kLeastSize || size(columns_) * size(batch_) < kLeastSize) return {};
    Convolution geometry{.groups = size(batch_)};
    Dims positions, taps, spatial;
    for (int axis = 0; axis < left_.source.rank() && positions.size() < 3; ++axis) {
      const std::optional<std::pair<Term, Term>> window = take_window(axis);
      if (!window) continue;
      geometry.stride[positions.size()] = window->first.factor;
      geometry.dilation[positions.size()] = window->second.factor;
      geometry.padding[positions.size()] = -left_.point[axis].constant();
      positions.push_back(window->first.atom.id);
      taps.push_back(window->second.atom.id);
      // The image keeps this axis whole, as one more axis of the loop.
      spatial.push_back(loop_.rank());
      left_.point[axis] = Index::coordinate(loop_.rank(), left_.source.shape()[axis]);
      loop_.push_back(left_.source.shape()[axis]);
    }
    const auto is_used_again = [&](std::int64_t axis) { return left_.varies_along(static_cast<int>(axis)); };
    const Dims image_axes = joined({rows_, spatial, batch_, depth_}),
               weight_axes = joined({batch_, columns_, depth_, taps});
    if (positions.empty() || std::ranges::any_of(joined({positions, taps}), is_used_again) ||
        expands(left_, image_axes)) {
      return {};
    }

    const std::int64_t outputs = size(batch_) * size(columns_);
    const Var image = arranged(left_, image_axes, around({size(rows_)}, spatial, {size(batch_) * size(depth_)}));
    const Var weight = arranged(right_, weight_axes, around({outputs, size(depth_)}, taps, {}));
    const Var result =
        node::convolution(Kind::convolution, image, weight, around({size(rows_)}, positions, {outputs}), geometry);
    return in_loop_order(result, joined({rows_, positions, batch_, columns_}));
  }

 private:
  /// Returns the shape [before..., the sizes of `axes`..., after...].
  Shape around(Shape before, const Dims& axes, const Shape& after) const {
    for (const std::int64_t axis : axes) before.push_back(loop_[static_cast<int>(axis)]);
    before.append(after);
    return before;
  }

  std::int64_t size(const Dims& axes) const { return around({}, axes, {}).numel(); }

  /// Whether storing the factor along `axes` would take more memory than its source does.
  bool expands(const Factor& factor, const Dims& axes) const { return size(axes) > factor.source.numel(); }

  /// If the left factor's index for `axis` is a sliding window, returns its terms for the output position and the tap,
  /// and removes their axes from the rows and the depth.
  std::optional<std::pair<Term, Term>> take_window(int axis) {
    const Index& index = left_.point[axis];
    if (index.terms().size() != 2 || index.constant() > 0) return std::nullopt;
    Term position = index.terms()[0], tap = index.terms()[1];
    if (position.atom.inner || tap.atom.inner || position.factor < 0 || tap.factor < 0) return std::nullopt;
    if (std::ranges::count(depth_, position.atom.id) != 0) std::swap(position, tap);
    if (std::ranges::count(depth_, tap.atom.id) == 0 || !take(rows_, position.atom.id)) return std::nullopt;
    take(depth_, tap.atom.id);
    return std::pair{position, tap};
  }

  /// Gathers the factor along `axes` of the loop, in that order, and reshapes it to `shape`.
  Var arranged(const Factor& factor, const Dims& axes, const Shape& shape) const {
    const auto renumbered = [&](const Atom& atom) {
      return Index::coordinate(static_cast<int>(std::ranges::find(axes, atom.id) - axes.begin()), atom.range.high + 1);
    };
    Point point;
    for (const Index& index : factor.point) point.push_back(index.substitute(renumbered));
    return node::reshape(node::reindex(factor.source, around({}, axes, {}), {{std::move(point)}}), shape);
  }

  /// Permutes a result whose axes are `axes` of the loop into the loop's own order.
  Var in_loop_order(const Var& result, const Dims& axes) const {
    Dims order;
    for (int position = 0; position < axes.size(); ++position) order.push_back(position);
    std::ranges::sort(order, {}, [&](std::int64_t position) { return axes[static_cast<int>(position)]; });
    return std::ranges::is_sorted(axes) ? result : permute(node::reshape(result, around({}, axes, {})), order);
  }

  Shape loop_;
  Factor left_, right_;
  Dims batch_, rows_, columns_, depth_;
  bool is_regular_ = true;
};

}  // namespace

Var recognize_contraction(const Var& terms, Axes axes, KeepDims keep) {
  const Shape& loop = terms.shape();
  if (!is_float(terms.dtype()) || is_half(terms.dtype()) || loop.rank() < 3 || terms.numel() == 0) return {};
  const GraphLock lock;
  const std::optional<Definition> definition = definition_of(terms);
  if (!definition || definition->operation.kind != Kind::elementwise || definition->operation.prim != Prim::multiply ||
      definition->operands[0].node() == definition->operands[1].node()) {
    return {};
  }
  std::vector<Var> skipped{terms};
  const Factor a = traced(definition->operands[0], loop, skipped), b = traced(definition->operands[1], loop, skipped);
  Var result = Contraction(loop, axes, a, b).as_matmul();
  if (!result.defined()) result = Contraction(loop, axes, a, b).as_convolution();
  if (!result.defined()) result = Contraction(loop, axes, b, a).as_convolution();
  if (!result.defined()) return {};
  return with_shortcut(node::reduce(terms, Combine::add, axes, keep),
                       node::reshape(result, reduced_shape(loop, axes, keep)), skipped);
}

}  // namespace jute
