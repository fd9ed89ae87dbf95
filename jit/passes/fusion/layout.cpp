#include "jit/passes/fusion/layout.h"

#include <algorithm>
#include <cstdlib>

#include "jit/ir/points.h"
#include "jit/ir/size_classes.h"

namespace jute::jit {
namespace {

constexpr int kNoAxis = -1;

int last_long_axis(const Shape& shape) {
  int axis = shape.rank() - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

/// Returns the axis of `to` that a reshape makes of `axis` of `from`, or kNoAxis. Where the axis is split, as into
/// heads and their channels, or merged again, that is the axis with the same steps, if their common part fills a
/// vector.
int same_axis(int axis, const Shape& from, const Shape& to) {
  for (int candidate = 0; candidate < to.rank(); ++candidate) {
    if (to.stride(candidate) != from.stride(axis)) continue;
    const auto [part, whole] = std::minmax({to[candidate], from[axis]});
    if (part == whole || (part >= kShortestInnerPart && whole % part == 0)) return candidate;
  }
  return kNoAxis;
}

int axis_with_unit_steps(const Index& index, int rank) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    if (std::abs(index.factor_of(axis)) == 1) return axis;
  }
  return kNoAxis;
}

}  // namespace

Layouts::Layouts(const Program& program) : program_(program) {
  std::vector<bool> row_major(program.size());
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const Value& value = program[id];
    if (value.kept || value.operands.empty()) row_major[id] = true;
    // Scatters into each other's results may all depart from row-major, but only together.
    if (value.kind() == Kind::reindex_reduce && (row_major[id] || program[value.operands[1]].kind() != value.kind())) {
      row_major[value.operands[1]] = true;
    }
    if (is_heavy(value.kind()) || value.kind() == Kind::opaque) {
      for (const ValueId operand : value.operands) row_major[operand] = true;
    }
  }
  inner_axis_.reserve(program.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    const int inherited = row_major[id] ? kNoAxis : inherited_inner_axis(value);
    // A tiny axis makes a poor vector, and is not worth a departure from row-major.
    inner_axis_.push_back(inherited != kNoAxis && value.shape[inherited] > kTinyExtent ? inherited
                                                                                       : last_long_axis(value.shape));
    // A scatter works in its base's memory, so the two must agree.
    if (value.kind() == Kind::reindex_reduce) inner_axis_[value.operands[1]] = inner_axis_[id];
  }
}

int Layouts::inherited_inner_axis(const Value& value) const {
  const Shape& source = program_[value.operands[0]].shape;
  const int source_axis = inner_axis_[value.operands[0]];
  const bool is_permuted = source_axis != last_long_axis(source);
  switch (value.kind()) {
    case Kind::elementwise:
      for (const ValueId operand : value.operands) {
        const Shape& shape = program_[operand].shape;
        if (inner_axis_[operand] != last_long_axis(shape)) {
          return inner_axis_[operand] + value.shape.rank() - shape.rank();
        }
      }
      return kNoAxis;
    case Kind::reshape: return same_axis(source_axis, source, value.shape);
    case Kind::reduce:
      if (value.operation.axes.has(source_axis)) return kNoAxis;
      return same_axis(source_axis, without(source, value.operation.axes), value.shape);
    case Kind::reindex:
      // A broadcast or a window of a row-major source is row-major too. Only a permutation changes the inner axis.
      if (!is_permuted && value.shape.numel() > source.numel()) return kNoAxis;
      return axis_with_unit_steps(value.operation.map().point[source_axis], value.shape.rank());
    case Kind::reindex_reduce: {
      if (program_[value.operands[1]].kind() == Kind::reindex_reduce) return inner_axis_[value.operands[1]];
      if (!is_permuted || !program_[value.operands[1]].is_private_base) return kNoAxis;
      const Point& target = value.operation.map().point;
      const auto found = std::ranges::find(target, Index::coordinate(source_axis, source[source_axis]));
      return found == target.end() ? kNoAxis : static_cast<int>(found - target.begin());
    }
    default: return kNoAxis;
  }
}

SmallVector<int, 5> Layouts::order(ValueId value) const {
  SmallVector<int, 5> axes;
  for (int axis = 0; axis < program_[value].shape.rank(); ++axis) {
    if (axis != inner_axis_[value]) axes.push_back(axis);
  }
  axes.push_back(inner_axis_[value]);
  return axes;
}

bool Layouts::is_row_major(ValueId value) const { return inner_axis_[value] == last_long_axis(program_[value].shape); }

Index Layouts::address(ValueId value, const Point& point) const {
  const Shape& shape = program_[value].shape;
  Index offset;
  for (const int axis : order(value)) {
    if (shape[axis] != 1) offset = std::move(offset) * shape[axis] + point[axis];
  }
  return offset;
}

Point Layouts::point_at(ValueId value, const Index& address) const {
  const SmallVector<int, 5> axes = order(value);
  Shape stored;
  for (const int axis : axes) stored.push_back(program_[value].shape[axis]);
  Point in_order = unflatten(address, stored);
  Point point(axes.size());
  for (int position = 0; position < axes.size(); ++position) point[axes[position]] = std::move(in_order[position]);
  return point;
}

Index Layouts::reduced_address(ValueId reduce, const Point& source_point) const {
  const Value& value = program_[reduce];
  const Shape kept = without(program_[value.operands[0]].shape, value.operation.axes);
  return address(reduce, reshaped(broadcast_from(source_point, kept), kept, value.shape));
}

}  // namespace jute::jit
