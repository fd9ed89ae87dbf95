/// Making Vars, and copying them from and to the host. Constants and ranges take no memory until they are read.
#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "ops/core/elementwise.h"
#include "runtime/data.h"

namespace jute {

/// An empty shape makes a tensor without axes.
Var full(const Shape& shape, Scalar value, Dtype dtype = Dtype::float32);
Var zeros(const Shape& shape, Dtype dtype = Dtype::float32);
Var ones(const Shape& shape, Dtype dtype = Dtype::float32);
/// Its values are unspecified.
Var empty(const Shape& shape, Dtype dtype = Dtype::float32);

/// Counts from `start` by `step`, and ends before `stop`. By default int32, or float32 if an argument is a float.
Var arange(Scalar start, Scalar stop, Scalar step = 1, std::optional<Dtype> dtype = {});
/// `steps` evenly spaced values, with both ends exact.
Var linspace(double start, double stop, std::int64_t steps, Dtype dtype = Dtype::float32);
/// `base` to the powers that `linspace` gives.
Var logspace(double start, double stop, std::int64_t steps, double base = 10, Dtype dtype = Dtype::float32);
/// Each element is its own coordinate along `dim`.
Var index(const Shape& shape, int dim, Dtype dtype = Dtype::int32);
Var eye(std::int64_t rows, std::int64_t columns, Dtype dtype = Dtype::float32);

/// The dtype whose elements are the C++ type T.
template <class T>
constexpr Dtype dtype_of() {
  using enum Dtype;
  constexpr int kLogSize = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (ComplexType<T>) {
    return sizeof(T) == 8 ? complex64 : complex128;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else {
    constexpr Dtype kSigned[] = {int8, int16, int32, int64}, kUnsigned[] = {uint8, uint16, uint32, uint64};
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[kLogSize];
  }
}

/// Copies `count` elements, which must fill `shape`.
Var array(Dtype dtype, const void* data, std::int64_t count, const Shape& shape);

/// Copies `values`. With no shape the result is a vector: `reshape` takes the axis off one of a single value.
template <class T>
Var array(const std::vector<T>& values, const Shape& shape = {}) {
  const auto count = static_cast<std::int64_t>(values.size());
  return array(dtype_of<T>(), values.data(), count, shape.empty() ? Shape{count} : shape);
}

/// Syncs x, and returns its elements cast to T.
template <class T>
std::vector<T> to_vector(const Var& x) {
  const auto data = read(cast(x, dtype_of<T>()));
  const auto* first = static_cast<const T*>(data.get());
  return {first, first + x.numel()};
}

}  // namespace jute
