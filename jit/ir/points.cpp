#include "jit/ir/points.h"

#include <algorithm>

namespace jute::jit {

Point reshaped(const Point& point, const Shape& from, const Shape& to) {
  // Runs of axes with equal products map to each other apart from the rest, so most need no division at all.
  Point result(to.rank());
  for (int first = 0, to_first = 0; first < from.rank() && to_first < to.rank();) {
    if (from[first] == 1) {
      ++first;
    } else if (to[to_first] == 1) {
      ++to_first;
    } else {
      Index position = point[first];
      Shape run{to[to_first]};
      for (std::int64_t size = from[first++]; size != run.numel();) {
        if (size < run.numel()) {
          size *= from[first];
          position = std::move(position) * from[first] + point[first];
          ++first;
        } else {
          run.push_back(to[to_first + run.rank()]);
        }
      }
      std::ranges::move(unflatten(position, run), result.begin() + to_first);
      to_first += run.rank();
    }
  }
  return result;
}

Point broadcast_from(const Point& point, const Shape& operand) {
  Point result(operand.rank());
  const int extra = static_cast<int>(point.size()) - operand.rank();
  for (int axis = 0; axis < operand.rank(); ++axis) {
    if (operand[axis] != 1) result[axis] = point[axis + extra];
  }
  return result;
}

Index mapped(const Value& value, const Index& index, const Point& point,
             const std::function<Index(const Atom&)>& data) {
  return index.substitute([&](const Atom& atom) {
    if (atom.kind == Atom::Kind::coordinate) return point[atom.id];
    if (atom.kind == Atom::Kind::data) return data(atom);
    return Index::offset(value.first_argument + static_cast<int>(atom.id), atom.range);
  });
}

std::optional<Point> look_through(const Program& program, const Value& value, const Point& point) {
  if (value.kind() == Kind::reshape) return reshaped(point, value.shape, program[value.operands[0]].shape);
  if (value.kind() != Kind::reindex || value.operands.size() > 2 || !value.operation.map().bounds.empty()) {
    return std::nullopt;
  }
  Point source;
  for (const Index& index : value.operation.map().point) {
    const std::int64_t extent = program[value.operands[0]].shape[static_cast<int>(source.size())];
    if (!source.emplace_back(mapped(value, index, point, nullptr)).range().within(extent)) return std::nullopt;
  }
  return source;
}

Shape without(Shape shape, Axes axes) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes.has(axis)) shape[axis] = 1;
  }
  return shape;
}

}  // namespace jute::jit
