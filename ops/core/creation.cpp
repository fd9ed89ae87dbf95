#include "ops/core/creation.h"

#include <algorithm>
#include <cmath>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/nodes.h"
#include "runtime/process/bytes.h"

namespace jute {
namespace {

Var filled(std::string_view op, const Shape& shape, const Scalar& value, Dtype dtype) {
  require_fit(op, value, dtype);
  return constant(value, dtype, checked_shape(op, shape)).detached();
}

/// How many of start, start + step, ... come before `stop`. Unsigned differences cannot overflow.
std::uint64_t step_count(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step > 0 ? start >= stop : start <= stop) return 0;
  const std::uint64_t distance = static_cast<std::uint64_t>(std::max(start, stop)) - std::min(start, stop);
  return (distance - 1) / (step > 0 ? step : -static_cast<std::uint64_t>(step)) + 1;
}

}  // namespace

Var full(const Shape& shape, Scalar value, Dtype dtype) { return filled("full", shape, value, dtype); }
Var zeros(const Shape& shape, Dtype dtype) { return filled("zeros", shape, 0, dtype); }
Var ones(const Shape& shape, Dtype dtype) { return filled("ones", shape, 1, dtype); }
Var empty(const Shape& shape, Dtype dtype) { return constant(0, dtype, checked_shape("empty", shape)).detached(); }

Var arange(Scalar start, Scalar stop, Scalar step, std::optional<Dtype> dtype) {
  const bool real = is_float(start.dtype()) || is_float(stop.dtype()) || is_float(step.dtype());
  const double steps = std::ceil((stop.to_double() - start.to_double()) / step.to_double());
  if (step.to_double() == 0 || !(steps < static_cast<double>(kMaxElements))) {
    refuse("arange", "steps of {} do not lead from {} to {}", to_string(step), to_string(start), to_string(stop));
  }
  if (real) {
    const Var position = coordinate({static_cast<std::int64_t>(std::max(steps, 0.0))}, 0, Dtype::float64);
    return cast(position * step + start, dtype.value_or(Dtype::float32)).detached();
  }

  for (const Scalar& number : {start, stop, step}) require_fit("arange", number, Dtype::int64);
  const std::int64_t first = start.bits_as(Dtype::int64), stride = step.bits_as(Dtype::int64);
  const std::uint64_t count = step_count(first, stop.bits_as(Dtype::int64), stride);
  const Scalar last = static_cast<std::int64_t>(first + (std::max<std::uint64_t>(count, 1) - 1) * stride);
  const Dtype result = dtype.value_or(Dtype::int32);
  for (const Scalar& number : {start, last}) require_fit("arange", number, result);
  // If both ends fit int32, so does every value: the product may wrap, but the sum wraps back.
  const Dtype counted = start.fits(Dtype::int32) && last.fits(Dtype::int32) ? Dtype::int32 : Dtype::int64;
  const Var position = coordinate({static_cast<std::int64_t>(count)}, 0, counted);
  return cast(position * constant(step, counted) + start, result).detached();
}

Var linspace(double start, double stop, std::int64_t steps, Dtype dtype) {
  if (steps < 0) refuse("linspace", "steps is {}; expected at least 0", steps);
  const Var position = coordinate(checked_shape("linspace", {steps}), 0, Dtype::float64);
  const std::int64_t last = std::max<std::int64_t>(steps - 1, 1);
  const Var values = position * ((stop - start) / static_cast<double>(last)) + start;
  return cast(where(equal(position, last), stop, values), dtype).detached();
}

Var logspace(double start, double stop, std::int64_t steps, double base, Dtype dtype) {
  if (steps < 0) refuse("logspace", "steps is {}; expected at least 0", steps);
  return cast(pow(base, linspace(start, stop, steps, Dtype::float64)), dtype).detached();
}

Var index(const Shape& shape, int dim, Dtype dtype) {
  const Shape checked = checked_shape("index", shape);
  const int axis = checked_axis("index", dim, checked);
  require_fit("index", checked[axis] - 1, dtype);
  return node::broadcast(coordinate(checked, axis, dtype), checked).detached();
}

Var eye(std::int64_t rows, std::int64_t columns, Dtype dtype) {
  const Shape shape = checked_shape("eye", {rows, columns});
  return cast(equal(coordinate(shape, 0), coordinate(shape, 1)), dtype).detached();
}

Var array(Dtype dtype, const void* data, std::int64_t count, const Shape& shape) {
  const Shape checked = checked_shape("array", shape);
  if (checked.numel() != count) refuse("array", "{} elements do not fill shape {}", count, to_string(shape));
  FreshVar fresh = make_buffer(dtype, checked);
  copy_bytes(fresh.data, data, count * size_of(dtype));
  return std::move(fresh.var);
}

}  // namespace jute
