/// Following a point of a value back to its operands.
#pragma once

#include <functional>

#include "jit/ir/program.h"

namespace jute::jit {

/// The point of a row-major `to` with the same place as `point` of `from`.
Point reshaped(const Point& point, const Shape& from, const Shape& to);

/// The point of an operand of shape `operand` that `point` of the result reads.
Point broadcast_from(const Point& point, const Shape& operand);

/// `index` of the map of `value`, at `point`, with offsets numbered as the Program's arguments.
Index mapped(const Value& value, const Index& index, const Point& point, const std::function<Index(const Atom&)>& data);

/// `shape` with 1 in the place of `axes`.
Shape without(Shape shape, Axes axes);

}  // namespace jute::jit
