/// Following a point of a value back to its operands.
#pragma once

#include <functional>
#include <optional>

#include "jit/ir/program.h"

namespace jute::jit {

/// Returns the point of `to` that has the same row-major position as `point` of `from`.
Point reshaped(const Point& point, const Shape& from, const Shape& to);

/// Returns the point of an operand of shape `operand` that `point` of the result reads.
Point broadcast_from(const Point& point, const Shape& operand);

/// Evaluates `index`, one index of the map of `value`, at `point`. Offsets are renumbered as the Program's arguments,
/// and `data` gives the replacement for each data atom.
Index mapped(const Value& value, const Index& index, const Point& point, const std::function<Index(const Atom&)>& data);

/// Returns the point of the source that `value` copies at `point`, if `value` only moves elements and never reads out
/// of range.
std::optional<Point> look_through(const Program& program, const Value& value, const Point& point);

/// Returns `shape` with a size of 1 along `axes`.
Shape without(Shape shape, Axes axes);

}  // namespace jute::jit
