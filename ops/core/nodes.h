/// The graph's node kinds as functions, each with its gradient rule. Operators are written with these, after their own
/// checks: nothing here promotes, and nothing takes a negative axis.
#pragma once

#include <vector>

#include "ops/base/operand.h"
#include "runtime/record.h"

namespace jute {

/// A stopped Var whose every element is `value`.
inline Var constant(const Scalar& value, Dtype dtype, const Shape& shape = {1}) {
  return record_scalar(dtype, value.bits_as(dtype), shape);
}

/// The element that `combine` leaves every other alone with.
inline Var identity(Combine combine, Dtype dtype) { return record_scalar(dtype, identity_of(combine, dtype)); }

/// A Var cast to `dtype`, or a number made one.
Var as_var(std::string_view op, const Operand& operand, Dtype dtype);

/// 0, 1, 2, ... along `axis` of `shape`, with size 1 on every other axis. By default as narrow as will do.
Var coordinate(const Shape& shape, int axis);
Var coordinate(const Shape& shape, int axis, Dtype dtype);

/// The row-major place among `axes` of `shape`, with size 1 on every other axis.
Var place_among(const Shape& shape, Axes axes);

/// `prim` of operands that have the dtypes which it takes. `op` names shapes that do not broadcast.
Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands);
Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands, GradientRule rule);

/// The rule of every elementwise node that has none of its own.
Var elementwise_gradient(const Backward& node, int position);

/// x with the same number of elements in `shape`.
Var reshaped(const Var& x, const Shape& shape);
/// x, which broadcasts to `shape`, in that shape.
Var expanded(const Var& x, const Shape& shape);
/// The reverse: x summed over the axes along which `shape` broadcasts to it.
Var summed_to(const Var& x, const Shape& shape);

/// The axes from `first` up to `last`.
inline Axes axes_from(int first, int last) { return {Axes::all(last).bits & ~Axes::all(first).bits}; }

/// How many elements of `shape` a fold over `axes` combines.
std::int64_t count_along(const Shape& shape, Axes axes);

/// `shape` with 1 for each of `axes`, or without them.
Shape reduced_shape(const Shape& shape, Axes axes, KeepDims keep);

/// Who gets the gradient of a maximum or minimum that several elements reach.
enum class Ties : std::uint8_t { share, first };

/// x, which is no 16-bit float, folded over `axes`.
Var folded(const Var& x, Combine combine, Axes axes, KeepDims keep, Ties ties = Ties::share);

/// The place among `axes` of the first element of x that is `extreme`, or is NaN.
Var first_place_of(const Var& x, const Var& extreme, Axes axes, KeepDims keep);

/// An index map, with the operands and arguments that its atoms name.
struct Access {
  IndexMap map;
  std::vector<Var> data = {};
  Arguments offsets = {};

  /// The atom for the elements of an int32 or int64 Var that broadcasts to the loop, which are all in `range`.
  Index add_data(Var values, Range range);
  /// The atom for a number in `range` that no plan should depend on.
  Index add_offset(std::int64_t value, Range range);
};

/// result[i] = source[access(i)] over `shape`. Out of range it is `fill`, or with none 0. The fill's gradient has no
/// hole where the source covers it, so it must be a constant, or be of no consequence there.
Var gathered(const Var& source, const Shape& shape, Access access, const Var& fill = {});

/// Whether several elements may be assigned to one cell. Then only the last gets a gradient, which takes a search.
enum class Cells : std::uint8_t { distinct, shared };

/// `base`, broadcast to `shape`, with each source[i] combined into cell access(i). It takes every dtype that `combine`
/// has a meaning for.
Var scattered(const Var& source, const Var& base, const Shape& shape, Access access, Combine combine,
              Cells cells = Cells::shared);

/// A reader that is fused with a Var made of parts tests every part's range, so past this many they are written out.
inline constexpr int kMostFusedParts = 6;

/// `whole`, broadcast to `shape`, with `part` in the places from `start` along `axis`. It is for filling places that
/// held nothing yet: the gradient goes on to `whole` without a hole there. Readers fuse with a Kind::reindex, and a
/// Kind::reindex_reduce writes just the part.
Var with_part(Kind kind, const Var& whole, const Shape& shape, const Var& part, int axis, std::int64_t start);

}  // namespace jute
