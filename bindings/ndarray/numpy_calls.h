/// Calling NumPy on arrays of `jute.numpy`: for small operations, for functions that jute lacks, and to work out views.
#pragma once

#include <cstdint>
#include <span>

#include "bindings/ndarray/array.h"

namespace jute::numpy {

/// Whether an operation on `operands` should run in NumPy at once. It should if none has more than `most` elements and
/// one with axes is eager, or all with axes are NumPy's own. It also should if none has axes, and waiting would only
/// fuse a few scalars.
bool runs_eagerly(std::span<PyObject* const> operands, std::int64_t most = kSmallSize);

/// The same for an elementwise function, whose operands may broadcast to a large result.
bool applies_eagerly(std::span<PyObject* const> operands);

/// Returns an operand of an eager operation as NumPy takes it. An array with axes becomes eager.
nb::object eager_operand(nb::handle operand);

enum class Calling : std::uint8_t {
  /// The arrays and the results become eager.
  eagerly,
  /// The function may write to the arrays.
  on_loan,
  /// The function only reads the arrays, and returns no view of them.
  read_only,
  /// The function only takes views, so it is given memory that was never filled, and nothing is computed.
  for_views,
};

/// Calls `function` with an ndarray for each array in its arguments, and returns its result with an array for each
/// ndarray. A view of an argument stays a view.
nb::object call_numpy(nb::handle function, const nb::tuple& arguments, const nb::dict& keywords, Calling calling);

/// The same, but quicker, for `Calling::eagerly` and a function that returns no view.
nb::object call_eagerly(nb::handle function, std::span<PyObject* const> arguments);

}  // namespace jute::numpy
