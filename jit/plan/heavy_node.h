/// A heavy node as the schedules of both targets are given it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/plan/plan.h"

namespace jute::jit {

/// An operand where it lies, so that a transpose, slice or broadcast of it costs no pass over memory.
struct View {
  Argument address;
  Shape shape;
  /// In elements. Any may be 0 or negative, and an axis of size 1 has stride 0.
  SmallVector<std::int64_t, 5> strides;
};

/// On the CPU, a generated kernel that consumes the result while it is still in cache.
///
/// The result is seen as a matrix: its last axis gives the columns, and all others together the rows. Whoever finishes
/// a rectangle of it stores that in the result's memory, then calls the Argument::Base::kernel with these `arguments`,
/// that abi::Tile and a null scratch, once for every element. The epilogue may overwrite the rectangle.
struct Epilogue {
  std::vector<Argument> arguments;
};

/// On the CPU, whether a matmul is one of several alike that have the same right operands, as a recurrence's steps do.
/// They are all given one workspace, which keeps its content from the first to the last.
enum class Repetition : std::uint8_t { none, first, later };

/// A heavy node with no empty operand. Its Kind says what the operands are, but a convolution's weights and their
/// gradient are seen as [kernel..., C / groups, O], and on the CPU a matmul may have more pairs (join_products.h).
struct HeavyNode {
  Operation operation;
  /// Of the operands.
  Dtype dtype;
  std::vector<View> operands;
  /// Dense and row-major, except that a weight gradient's axes may lie in any order. It overlaps no operand, and starts
  /// with any content.
  View result;
  /// Only for matmul, convolution and convolution_image_gradient.
  std::optional<Epilogue> epilogue;
  Repetition repetition = Repetition::none;
};

/// Whether the kernels want operand `position` to be dense along its last axis, or wholly dense. The planner stores a
/// copy of one that is not.
enum class Density : std::uint8_t { any, last_axis, whole };
Density density_wanted(Kind kind, int position);

}  // namespace jute::jit
