#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jute {

enum class Dtype : std::uint8_t {
  boolean,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
};

inline constexpr int kDtypeCount = 13;

constexpr bool is_float(Dtype dtype) { return dtype >= Dtype::float16; }
constexpr bool is_half(Dtype dtype) { return dtype == Dtype::float16 || dtype == Dtype::bfloat16; }
constexpr bool is_signed(Dtype dtype) { return dtype >= Dtype::int8 && dtype <= Dtype::int64; }
constexpr bool is_unsigned(Dtype dtype) { return dtype >= Dtype::uint8 && dtype <= Dtype::uint64; }
constexpr bool is_integer(Dtype dtype) { return is_signed(dtype) || is_unsigned(dtype); }

/// Bytes of one element.
constexpr int size_of(Dtype dtype) {
  constexpr int kSizes[kDtypeCount] = {1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
  return kSizes[static_cast<int>(dtype)];
}

/// NumPy's name: "bool", "int8", ... "float64".
std::string_view name_of(Dtype dtype);
std::optional<Dtype> dtype_named(std::string_view name);

}  // namespace jute
