#include "ops/base/checks.h"

#include <algorithm>
#include <cmath>

namespace jute {

std::string to_string(const Dims& dims) { return to_string(Shape(std::span<const std::int64_t>(dims))); }

std::string to_string(const Scalar& number) {
  if (is_complex(number.dtype())) return fmt::format("({}{:+}j)", number.real().to_double(), number.imag());
  if (number.dtype() == Dtype::float64) return fmt::format("{}", number.to_double());
  const std::int64_t bits = number.bits_as(Dtype::int64);
  return number.dtype() == Dtype::uint64 ? std::to_string(static_cast<std::uint64_t>(bits)) : std::to_string(bits);
}

int checked_axis(std::string_view op, std::int64_t dim, const Shape& shape, int extra) {
  const int rank = shape.rank() + extra;
  if (dim < -rank || dim >= rank) {
    if (rank == 0) refuse<IndexError>(op, "dim {} is out of range for shape [], which has no axes", dim);
    refuse<IndexError>(op, "dim {} is out of range for shape {}; expected {} to {}", dim, to_string(shape), -rank,
                       rank - 1);
  }
  return static_cast<int>(dim < 0 ? dim + rank : dim);
}

Axes checked_axes(std::string_view op, const Dims& dims, const Shape& shape) {
  if (dims.empty()) return Axes::all(shape.rank());
  Axes axes;
  for (const std::int64_t dim : dims) axes.add(checked_axis(op, dim, shape));
  return axes;
}

Shape checked_shape(std::string_view op, const Shape& shape) {
  if (shape.rank() > kMaxRank) refuse(op, "{} axes are too many; the most is {}", shape.rank(), kMaxRank);
  std::int64_t room = kMaxElements;
  for (const std::int64_t size : shape) {
    if (size < 0) refuse(op, "shape {} has a negative size", to_string(shape));
    room /= std::max<std::int64_t>(size, 1);
  }
  if (room == 0) refuse(op, "shape {} has too many elements", to_string(shape));
  return shape;
}

Dims checked_per_axis(std::string_view op, std::string_view name, const Dims& values, int count, std::int64_t least) {
  if (values.size() != 1 && values.size() != count) {
    refuse(op, "{} {} should have one entry, or one for each of {} axes", name, to_string(values), count);
  }
  Dims each;
  for (int axis = 0; axis < count; ++axis) {
    each.push_back(values[values.size() == 1 ? 0 : axis]);
    if (each.back() < least) refuse(op, "{} {} should be at least {}", name, to_string(values), least);
    if (each.back() > INT32_MAX) refuse(op, "{} {} is too large", name, to_string(values));
  }
  return each;
}

std::optional<Shape> common_shape(const Shape& a, const Shape& b) {
  const Shape& shorter = a.rank() < b.rank() ? a : b;
  Shape shape = a.rank() < b.rank() ? b : a;
  const int lead = shape.rank() - shorter.rank();
  for (int axis = 0; axis < shorter.rank(); ++axis) {
    std::int64_t& size = shape[lead + axis];
    if (size == 1) size = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != size) return std::nullopt;
  }
  return shape;
}

Shape checked_broadcast(std::string_view op, const Shape& a, const Shape& b) {
  const std::optional<Shape> shape = common_shape(a, b);
  if (!shape) refuse(op, "shapes {} and {} do not broadcast", to_string(a), to_string(b));
  return *shape;
}

void require_axes(std::string_view op, std::string_view name, const Var& x) {
  if (!x.has_axes()) refuse(op, "{} has shape []; expected at least one axis", name);
}

void require_probability(std::string_view op, std::string_view name, double value) {
  if (std::isnan(value) || value < 0 || value > 1) refuse(op, "{} is {}; expected 0 to 1", name, value);
}

void require_float(std::string_view op, Dtype dtype) {
  if (!is_float(dtype)) refuse<TypeError>(op, "expected a float dtype, not {}", name_of(dtype));
}

void require_real(std::string_view op, Dtype dtype) {
  if (is_complex(dtype)) refuse<TypeError>(op, "expected real numbers, not {}", name_of(dtype));
}

void require_integer(std::string_view op, Dtype dtype) {
  if (!is_integer(dtype)) refuse<TypeError>(op, "expected an integer dtype, not {}", name_of(dtype));
}

void require_fit(std::string_view op, const Scalar& number, Dtype dtype) {
  if (number.dtype() == Dtype::float64 || number.fits(dtype) || number.fits(Dtype::int32)) return;
  refuse<OverflowError>(op, "{} does not fit in {}; use a wider dtype, such as \"int64\"", to_string(number),
                        name_of(dtype));
}

}  // namespace jute
