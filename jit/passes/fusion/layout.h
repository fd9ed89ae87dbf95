/// The order of each value's elements in memory.
#pragma once

#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

/// Chooses each value's innermost axis. That fixes the order of its elements if it is stored, and of the loops over it.
///
/// An intermediate keeps the innermost axis of its operands, so nothing is transposed until it must be: the
/// activations between two convolutions stay channels-last. Values that users or heavy kernels get are row-major.
class Layouts {
 public:
  explicit Layouts(const Program& program);

  /// Returns the axes of `value`, outermost first: row-major, with at most one axis moved to the end.
  SmallVector<int, 5> order(ValueId value) const;
  int inner_axis(ValueId value) const { return inner_axis_[value]; }
  bool is_row_major(ValueId value) const;

  /// Converts between a point of `value` and that element's offset in the value's memory.
  Index address(ValueId value, const Point& point) const;
  Point point_at(ValueId value, const Index& address) const;

  /// Returns the offset in the result of `reduce` that the element at `source_point` is combined into.
  Index reduced_address(ValueId reduce, const Point& source_point) const;

 private:
  int inherited_inner_axis(const Value& value) const;

  const Program& program_;
  std::vector<int> inner_axis_;
};

}  // namespace jute::jit
