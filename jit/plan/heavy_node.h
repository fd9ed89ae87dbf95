/// A heavy node in the form that a back end schedules.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "jit/plan/plan.h"

namespace jute::jit {

/// A strided view of memory. Heavy kernels read operands through views, so that a transpose, slice or broadcast costs
/// no pass over memory.
struct View {
  Argument address;
  Shape shape;
  /// In elements. Any may be 0 or negative, and an axis of size 1 has stride 0.
  SmallVector<std::int64_t, 5> strides;
  /// Set in a node's operands, but not in the views that a schedule makes of them.
  Dtype dtype = Dtype::float32;
  /// Whether `address` holds the bits of a scalar, in place of an address.
  bool is_word = false;
};

/// A fused kernel that the heavy kernel itself calls, on each part of its result while that part is still in cache.
///
/// The result is seen as a matrix: its last axis gives the columns, and all others together the rows. A thread that
/// finishes a rectangle stores it in the result's memory, then calls the Argument::Base::kernel with `arguments`, the
/// rectangle as an abi::Tile, and a null scratch. Each element is in exactly one call. The epilogue may overwrite the
/// rectangle.
struct Epilogue {
  std::vector<Argument> arguments;
};

/// Whether a matmul is one of several with the same shapes and right operands, as a recurrence's steps are.
/// They are all given one workspace, which keeps its content from the first to the last.
enum class Repetition : std::uint8_t { none, first, later };

/// A heavy node with no empty operand. Its Kind says what the operands are, but a convolution's weights and their
/// gradient are seen as [kernel..., C / groups, O], and a matmul may have several pairs (join_products.h) or be narrow
/// (narrow_product.h).
struct HeavyNode {
  Operation operation;
  /// The first operand's dtype.
  Dtype dtype;
  std::vector<View> operands;
  /// Dense and row-major, except that a weight gradient's axes may lie in any order. It overlaps no operand, and starts
  /// with any content.
  View result;
  /// Only for a Kind that takes_epilogue. The back end sets it, if its heavy kernels call their epilogues.
  std::optional<Epilogue> epilogue;
  Repetition repetition = Repetition::none;
};

enum class Density : std::uint8_t { any, last_axis, whole };

/// Returns how dense the heavy kernels need operand `position` to be. The planner stores a dense copy if it is not.
Density density_wanted(Kind kind, int position);

}  // namespace jute::jit
