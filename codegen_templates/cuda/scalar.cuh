/// The element types. Memory holds a T, and kernels compute with its Value<T>.
#pragma once

#include "codegen_templates/cuda/abi.cuh"

namespace jute::kernel {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

/// A bool in memory. Any byte but 0 is true.
struct b8 {
  u8 bits;
};

template <class A, class B>
inline constexpr bool kIsSame = false;
template <class T>
inline constexpr bool kIsSame<T, T> = true;

template <class T>
inline constexpr bool kIsFloat = kIsSame<T, f32> || kIsSame<T, f64>;
template <class T>
inline constexpr bool kIsSigned = T(-1) < T(0);

template <bool kFirst, class First, class Second>
struct Either {
  using Type = First;
};
template <class First, class Second>
struct Either<false, First, Second> {
  using Type = Second;
};

/// The unsigned type of 32 or 64 bits that holds a T.
template <class T>
using Unsigned = typename Either<sizeof(T) == 8, u64, u32>::Type;

/// Returns the low bytes of `from` as a To.
template <class To, class From>
JUTE_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) <= sizeof(From));
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

/// Converts between an element in memory and the Value that kernels compute with.
template <class T>
struct Format {
  using Value = T;
  static JUTE_INLINE T decode(T element) { return element; }
  static JUTE_INLINE T encode(T value) { return value; }
};

template <>
struct Format<b8> {
  using Value = bool;
  static JUTE_INLINE bool decode(b8 element) { return element.bits != 0; }
  static JUTE_INLINE b8 encode(bool value) { return {value}; }
};

template <class T>
using Value = typename Format<T>::Value;

template <class T>
JUTE_INLINE Value<T> decode(T element) {
  return Format<T>::decode(element);
}

/// Rounds to the nearest T.
template <class T>
JUTE_INLINE T encode(Value<T> value) {
  return Format<T>::encode(value);
}

/// Returns the value of type To that has the same bits in memory as `value` has as a From.
template <class To, class From>
JUTE_INLINE Value<To> reinterpret(Value<From> value) {
  return decode(bit_cast<To>(encode<From>(value)));
}

/// Returns the value of the T in the word's low bytes.
template <class T>
JUTE_INLINE Value<T> from_word(Word word) {
  return decode(bit_cast<T>(word));
}

}  // namespace jute::kernel
