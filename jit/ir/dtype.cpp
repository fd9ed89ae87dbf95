#include "jit/ir/dtype.h"

#include <algorithm>
#include <array>

namespace jute {
namespace {

constexpr std::array<std::string_view, kDtypeCount> kNames = {"bool",     "int8",    "int16",  "int32",  "int64",
                                                              "uint8",    "uint16",  "uint32", "uint64", "float16",
                                                              "bfloat16", "float32", "float64"};

}  // namespace

std::string_view name_of(Dtype dtype) { return kNames[static_cast<int>(dtype)]; }

std::optional<Dtype> dtype_named(std::string_view name) {
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) return std::nullopt;
  return static_cast<Dtype>(found - kNames.begin());
}

}  // namespace jute
