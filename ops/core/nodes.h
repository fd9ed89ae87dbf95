/// The graph's basic node kinds as functions, each with its gradient rule. Operators call these after their own checks:
/// nothing here promotes a dtype or takes a negative axis. Complex operands are taken apart into real ones.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/base/operand.h"
#include "runtime/record.h"

namespace jute {

/// Returns a stopped Var whose every element is `value`.
Var constant(const Scalar& value, Dtype dtype, const Shape& shape = {});

/// Returns the identity element of `combine`, such as 0 for a sum and -infinity for a float maximum.
Var identity(Combine combine, Dtype dtype);

/// Casts a Var to `dtype`, or makes a constant of a number.
Var as_var(std::string_view op, const Operand& operand, Dtype dtype);

/// Counts 0, 1, 2, ... along `axis` of `shape`, with size 1 on every other axis. The default dtype is `index_type`.
Var coordinate(const Shape& shape, int axis);
Var coordinate(const Shape& shape, int axis, Dtype dtype);

/// Counts 0, 1, 2, ... in row-major order through `axes` of `shape`, with size 1 on every other axis.
Var flat_position(const Shape& shape, Axes axes);

/// Records `prim` of operands that already have the dtypes which it takes. `op` leads the error if their shapes do not
/// broadcast. Without a `rule`, the gradient is the primitive's own.
Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands);
Var elementwise(std::string_view op, Prim prim, Dtype dtype, const Operands& operands, GradientRule rule);

/// The primitives' own gradient rules, in unary.cpp and binary.cpp. They return no Var for zero. `elementwise` sums the
/// result over broadcast axes and casts it to the operand's dtype.
Var unary_gradient(const Backward& backward);
Var binary_gradient(const Backward& backward, int position);

/// Which elements get the gradient of a maximum or minimum when several are equal to it.
enum class Ties : std::uint8_t { share, first };

/// An index map, with the data and offsets that its atoms refer to. The map runs over a "loop": the result of a
/// reindex, or the source of a reindex_reduce.
struct Access {
  IndexMap map;
  std::vector<Var> data = {};
  Arguments offsets = {};

  /// Returns an Index that reads `values`, an int32 or int64 Var that broadcasts to the loop and lies in `range`.
  Index add_data(Var values, Range range);
  /// Returns an Index for `value` that is passed at launch, so that every value in `range` shares one Plan.
  Index add_offset(std::int64_t value, Range range);
};

/// Whether a scatter may assign several elements to one cell. If so, only the last of them gets a gradient, and finding
/// it takes a second scatter.
enum class Cells : std::uint8_t { distinct, shared };

/// The unchecked forms of the public operators of the same names.
namespace node {

/// `shape` must have as many elements as x.
Var reshape(const Var& x, const Shape& shape);

/// x must broadcast to `shape`.
Var broadcast(const Var& x, const Shape& shape);

/// x must not be a 16-bit float.
Var reduce(const Var& x, Combine combine, Axes axes, KeepDims keep, Ties ties = Ties::share);

/// A gather: result[i] = source[access(i)] for each i in `shape`. Out of range it gives `fill`, by default 0.
/// `fill` gets the whole gradient, even where `source` was read, so it must be a constant or not matter there.
Var reindex(const Var& source, const Shape& shape, Access access, const Var& fill = {});

/// A scatter: the result starts as `base`, broadcast to `shape`, and each source[i] is combined into cell access(i).
/// It takes every dtype that `combine` has a meaning for.
Var reindex_reduce(const Var& source, const Var& base, const Shape& shape, Access access, Combine combine,
                   Cells cells = Cells::shared);

}  // namespace node

/// The gradient of a broadcast: sums x over the axes along which `shape` broadcasts to it.
Var summed_to(const Var& x, const Shape& shape);

/// Returns the axes from `first` up to, but not including, `last`.
inline Axes axes_from(int first, int last) { return {Axes::all(last).bits & ~Axes::all(first).bits}; }

/// Returns how many elements of `shape` a reduction over `axes` combines into each result.
std::int64_t count_along(const Shape& shape, Axes axes);

/// Returns `shape` after a reduction over `axes`, which are either kept with size 1 or dropped.
Shape reduced_shape(const Shape& shape, Axes axes, KeepDims keep);

/// Returns the `flat_position` along `axes` of the first element of x that equals `extreme` or is NaN.
Var first_position_of(const Var& x, const Var& extreme, Axes axes, KeepDims keep);

/// A kernel that fuses with a concatenation tests every part's range at every element. With more parts than this, the
/// concatenation is stored instead.
inline constexpr int kMostFusedParts = 6;

/// One step of a concatenation: returns `whole`, broadcast to `shape`, with `part` put at `start` along `axis`.
/// `whole` gets the gradient of that region too, so it must hold only a constant there. With Kind::reindex the step
/// fuses into its readers, and with Kind::reindex_reduce it writes just the part.
Var with_part(Kind kind, const Var& whole, const Shape& shape, const Var& part, int axis, std::int64_t start);

}  // namespace jute
