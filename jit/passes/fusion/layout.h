#pragma once

#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

/// The order of each value's elements in memory, should it be stored, and so of the loops over it.
///
/// An intermediate keeps the innermost axis of what it is made from, so nothing is transposed until it must be: the
/// activations between two convolutions stay channels-last. What users and heavy kernels are handed is row-major.
class Layouts {
 public:
  explicit Layouts(const Program& program);

  /// The axes of `value`, outermost first: row-major, with at most one axis moved to the end.
  SmallVector<int, 5> order(ValueId value) const;
  int inner_axis(ValueId value) const { return inner_axis_[value]; }

  /// Where `point` of `value` lies in its memory, and back.
  Index address(ValueId value, const Point& point) const;
  Point point_at(ValueId value, const Index& address) const;

  /// Where an element of the source of `reduce` goes.
  Index reduced_address(ValueId reduce, const Point& source_point) const;

 private:
  int inherited_inner_axis(const Value& value) const;

  const Program& program_;
  std::vector<int> inner_axis_;
};

}  // namespace jute::jit
