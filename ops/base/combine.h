/// The names by which users choose how elements are combined.
#pragma once

#include <optional>
#include <string_view>

#include "jit/ir/operation.h"

namespace jute {

struct NamedCombine {
  Combine combine;
  /// A bitwise `combine` of the elements' truth values.
  bool logical = false;
};

/// add (sum), multiply (prod), maximum (max), minimum (min), a logical_ or bitwise_ and, or, xor, and void.
std::optional<NamedCombine> combine_named(std::string_view name);

/// The same, or an error if there is none or if elements of `dtype` cannot be combined so.
NamedCombine checked_combine(std::string_view op, std::string_view name, Dtype dtype);

/// Only maximum or minimum. The error lists the `others` that the caller takes too.
Combine checked_extreme(std::string_view op, std::string_view name, std::string_view others = "");

}  // namespace jute
