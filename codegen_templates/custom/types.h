/// Jittor's names for the dtypes, on the host and on a GPU.
#pragma once

namespace jute {

template <class To, class From>
inline To bits_as(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

/// A 16-bit float, whose arithmetic is done in float32. Conversions round to nearest, with ties to even.
template <int kExponentBits>
struct Narrow {
  Narrow() = default;
  Narrow(float value) : bits(encoded(value)) {}  // NOLINT(google-explicit-constructor)

  operator float() const {  // NOLINT(google-explicit-constructor)
    const unsigned sign = (bits & 0x8000U) << 16, magnitude = bits & 0x7fffU;
    if (kExponentBits == 8) return bits_as<float>(sign | (magnitude << 16));
    const float scaled = bits_as<float>(magnitude << 13) * 0x1p112F;
    return bits_as<float>(sign | bits_as<unsigned>(scaled) | (magnitude >= 0x7c00 ? 0x7f800000U : 0));
  }
  Narrow& operator+=(float other) { return *this = *this + other; }
  Narrow& operator-=(float other) { return *this = *this - other; }
  Narrow& operator*=(float other) { return *this = *this * other; }
  Narrow& operator/=(float other) { return *this = *this / other; }

  static unsigned short encoded(float value) {
    const unsigned sign = (bits_as<unsigned>(value) >> 16) & 0x8000, magnitude = bits_as<unsigned>(value) & 0x7fffffff;
    if (magnitude > 0x7f800000) return sign | 0x7fff;
    if (kExponentBits == 8) return sign | ((magnitude + 0x7fff + ((magnitude >> 16) & 1)) >> 16);
    if (magnitude >= 0x477ff000) return sign | 0x7c00;
    // Just above 0.5, float32 has the spacing of float16's subnormals, so adding 0.5 does the rounding.
    if (magnitude < 0x38800000) return sign | (bits_as<unsigned>(bits_as<float>(magnitude) + 0.5F) - 0x3f000000);
    return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13);
  }

  unsigned short bits;
};

/// Lets any type, such as a pointer to an array, be written before a parameter's name.
template <class Type>
using Same = Type;

}  // namespace jute

namespace jittor {

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;
using uint8 = unsigned char;
using uint16 = unsigned short;
using uint32 = unsigned;
using uint64 = unsigned long long;
using uint = unsigned;
using float16 = jute::Narrow<5>;
using bfloat16 = jute::Narrow<8>;
using float32 = float;
using float64 = double;

}  // namespace jittor

using namespace jittor;
