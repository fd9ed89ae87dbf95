/// The checks that operators share. `op` is the operator's name, which leads every message.
#pragma once

#include <fmt/core.h>

#include <optional>
#include <string>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// Throws `Error` with "op: message".
template <class Error = ValueError, class... Values>
[[noreturn]] void refuse(std::string_view op, fmt::format_string<Values...> message, Values&&... values) {
  throw Error(std::string(op) + ": " + fmt::vformat(message, fmt::make_format_args(values...)));
}

std::string to_string(const Dims& dims);
std::string to_string(const Scalar& number);

/// Returns the axis that `dim` names, where a negative one counts from the end. `extra` counts axes that the operator
/// is about to add.
int checked_axis(std::string_view op, std::int64_t dim, const Shape& shape, int extra = 0);
/// The same for several axes. Empty `dims` means all axes.
Axes checked_axes(std::string_view op, const Dims& dims, const Shape& shape);

/// Refuses a shape that no Var can have.
Shape checked_shape(std::string_view op, const Shape& shape);

/// Returns `values`, or its single entry repeated, for `count` axes. Each must be from `least` to INT32_MAX.
Dims checked_per_axis(std::string_view op, std::string_view name, const Dims& values, int count, std::int64_t least);

/// Returns the shape that two shapes broadcast to, as in NumPy, or nullopt if they do not.
std::optional<Shape> common_shape(const Shape& a, const Shape& b);
Shape checked_broadcast(std::string_view op, const Shape& a, const Shape& b);
inline bool broadcasts_to(const Shape& from, const Shape& to) { return common_shape(from, to) == to; }

/// Refuses a tensor without axes, which `name` names in the error.
void require_axes(std::string_view op, std::string_view name, const Var& x);
void require_probability(std::string_view op, std::string_view name, double value);
void require_float(std::string_view op, Dtype dtype);
void require_real(std::string_view op, Dtype dtype);
void require_integer(std::string_view op, Dtype dtype);

/// Throws OverflowError for an integer that fits neither `dtype` nor int32. One that fits int32 may wrap into a
/// narrower dtype, as in PyTorch.
void require_fit(std::string_view op, const Scalar& number, Dtype dtype);

}  // namespace jute
