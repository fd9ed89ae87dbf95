#pragma once

#include <string_view>

namespace shim {

inline constexpr std::string_view kDynamicSharedSymbol = "jute_shim_dynamic_shared";

/// What a compiled kernel may refer to: the shim's hooks, the math library, and its dynamic shared memory.
void* resolve(std::string_view name);

}  // namespace shim
