#include "ops/index/strided.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <utility>

#include "jit/ir/size_classes.h"
#include "ops/base/checks.h"
#include "ops/core/elementwise.h"
#include "ops/index/selection.h"
#include "runtime/graph/node.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Returns the outermost axis of `source` along which `stride` is a whole step that stays within the axis.
std::optional<int> axis_of(std::int64_t stride, const Shape& source) {
  for (int axis = 0; axis < source.rank(); ++axis) {
    const std::int64_t unit = source.stride(axis);
    if (stride % unit == 0 && std::abs(stride) / unit < source[axis]) return axis;
  }
  return std::nullopt;
}

/// Describes `view` by an index for each axis of `source`, if no index then leaves its axis. That is the form that
/// slices and transposes have, and in which the planner sees stencils and rows.
std::optional<Selection> selection_in(const Shape& source, const Strided& view) {
  Selection selection{view.shape, {}};
  Point& point = selection.access.map.point;
  point.resize(source.rank());
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    if (view.shape[axis] == 1 || view.strides[axis] == 0) continue;
    const std::optional<int> along = axis_of(view.strides[axis], source);
    if (!along) return std::nullopt;
    point[*along] += Index::coordinate(axis, view.shape[axis]) * (view.strides[axis] / source.stride(*along));
  }
  if (view.offset < 0 || view.offset >= source.numel()) return std::nullopt;
  for (int axis = 0; axis < source.rank(); ++axis) {
    const auto [low, high] = point[axis].range();
    const std::int64_t start = view.offset / source.stride(axis) % source[axis];
    if (start + low < 0 || start + high >= source[axis]) return std::nullopt;
    // As in a subscript, the offset is passed at launch unless it picks a component, such as a point's x.
    const bool is_component = axis > 0 && axis == source.rank() - 1 && source.back() <= kTinyExtent;
    point[axis] += is_component ? Index(start)
                                : selection.access.add_offset(start + low, {0, source[axis] - 1 - (high - low)}) - low;
  }
  return selection;
}

/// Returns x, or x flattened, and the elements of that which `view` selects.
std::pair<Var, Selection> select(std::string_view op, const Var& x, const Strided& view) {
  if (view.strides.size() != view.shape.rank()) {
    refuse(op, "the strides {} do not match the shape {}", to_string(view.strides), to_string(view.shape));
  }
  if (std::optional<Selection> selection = x.has_axes() ? selection_in(x.shape(), view) : std::nullopt) {
    return {x, std::move(*selection)};
  }
  std::optional<Selection> selection = x.numel() > 0 ? selection_in({x.numel()}, view) : std::nullopt;
  if (!selection) {
    refuse<IndexError>(op, "shape {}, strides {} and offset {} reach outside {} elements", to_string(view.shape),
                       to_string(view.strides), view.offset, x.numel());
  }
  return {node::reshape(x, {x.numel()}), std::move(*selection)};
}

/// Whether `node` is a pending read of the elements of x that `selection` names.
bool reads(const Node& node, const Var& x, const Selection& selection) {
  return node.operation.kind == Kind::reindex && node.operands.size() == 2 && node.operands[0] == x.node() &&
         node.shape == selection.shape && node.arguments == selection.access.offsets &&
         node.operation.map().bounds.empty() && node.operation.map().point == selection.access.map.point;
}

/// Writes `value` as a combining scatter if it is the selected elements plus, less or times something else. Then one
/// kernel updates them in place, where a plain write would need its value stored first. Else returns no Var.
Var as_update(const Var& x, Selection& selection, const Var& value) {
  const GraphLock lock;
  const Node& node = *value.node();
  const Prim prim = node.operation.prim;
  if (node.operation.kind != Kind::elementwise || value.requires_grad() || is_half(x.dtype())) return {};
  if (node.flight != nullptr) return {};
  if (prim != Prim::add && prim != Prim::subtract && prim != Prim::multiply) return {};
  const bool is_first = reads(*node.operands[0], x, selection);
  if (!is_first && (prim == Prim::subtract || !reads(*node.operands[1], x, selection))) return {};
  const Var other(node.operands[is_first ? 1 : 0], nullptr);
  return write_selection("setitem", x, std::move(selection), prim == Prim::subtract ? -other : other,
                         prim == Prim::multiply ? "multiply" : "add");
}

bool is_all_of(const Strided& view, const Var& x) {
  return view.offset == 0 && view.shape.numel() == x.numel() && view.is_dense();
}

}  // namespace

Strided Strided::dense(const Shape& shape) {
  Strided view{shape, shape};
  for (std::int64_t axis = shape.rank() - 1, inside = 1; axis >= 0; --axis) {
    inside *= std::max<std::int64_t>(std::exchange(view.strides[static_cast<int>(axis)], inside), 1);
  }
  return view;
}

bool Strided::is_dense() const {
  std::int64_t inside = 1;
  for (int axis = shape.rank() - 1; axis >= 0; inside *= shape[axis--]) {
    if (shape[axis] != 1 && strides[axis] != inside) return false;
  }
  return true;
}

Var as_strided(const Var& x, const Strided& view) {
  constexpr std::string_view kOp = "as_strided";
  if (checked_shape(kOp, view.shape).numel() == 0) return constant(0, x.dtype(), view.shape);
  if (view.strides.size() == view.shape.rank() && is_all_of(view, x)) return node::reshape(x, view.shape);
  auto [source, selection] = select(kOp, x, view);
  return node::reindex(source, view.shape, std::move(selection.access));
}

Var set_strided(const Var& x, const Strided& view, const Operand& value) {
  constexpr std::string_view kOp = "setitem";
  const Var written = value_for(kOp, checked_shape(kOp, view.shape), value, x.dtype());
  if (written.numel() == 0) return x;
  if (view.strides.size() == view.shape.rank() && is_all_of(view, x)) return node::reshape(written, x.shape());
  auto [target, selection] = select(kOp, x, view);
  if (const Var updated = as_update(target, selection, written); updated.defined()) {
    return node::reshape(updated, x.shape());
  }
  return node::reshape(write_selection(kOp, target, std::move(selection), written, "void"), x.shape());
}

}  // namespace jute
