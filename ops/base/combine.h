/// The names, such as "add" and "max", by which users choose how a reduction or a scatter combines elements.
#pragma once

#include <optional>
#include <string_view>

#include "jit/ir/operation.h"

namespace jute {

struct NamedCombine {
  Combine combine;
  /// Whether the elements are cast to bool first, as for "logical_and". `combine` is then bitwise.
  bool logical = false;
};

/// Looks up add (sum), multiply (mul, prod, product), maximum (max), minimum (min), a logical_ or bitwise_ and, or,
/// xor, or void, which assigns.
std::optional<NamedCombine> combine_named(std::string_view name);

/// The same, but throws if the name is unknown, or is bitwise while `dtype` is a float.
NamedCombine checked_combine(std::string_view op, std::string_view name, Dtype dtype);

/// Accepts only maximum or minimum. `others` ends the error message, with any further names that the caller accepts.
Combine checked_extreme(std::string_view op, std::string_view name, std::string_view others = "");

}  // namespace jute
