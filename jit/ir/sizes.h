/// Arithmetic on counts and sizes.
#pragma once

#include <concepts>
#include <cstdint>

#include "jit/ir/dtype.h"
#include "jit/ir/shape.h"

namespace jute {

inline constexpr int kCacheLineBytes = 64;

/// Divides and rounds up. `number` is not negative, and `divisor` is positive.
constexpr auto ceil_div(std::integral auto number, std::integral auto divisor) {
  return (number + divisor - 1) / divisor;
}

/// Returns the least multiple of `multiple` that is at least `number`.
constexpr auto round_up(std::integral auto number, std::integral auto multiple) {
  return ceil_div(number, multiple) * multiple;
}

/// The bytes of a dense tensor.
inline std::int64_t bytes_of(Dtype dtype, const Shape& shape) { return shape.numel() * size_of(dtype); }

/// The same for anything that has a `dtype` and a `shape`, such as a Value or a Tensor.
template <class Typed>
auto bytes_of(const Typed& typed) -> decltype(bytes_of(typed.dtype, typed.shape)) {
  return bytes_of(typed.dtype, typed.shape);
}

}  // namespace jute
