/// The vector types that kernels compute with. Like every file here it includes no system header, which would take
/// several times as long to parse as a whole kernel takes to compile.
#pragma once

#include "codegen_templates/cpu/abi.h"

#define JUTE_INLINE [[gnu::always_inline]] inline
/// Goes after a lambda's parameters. The only inliner in the pipeline is the one that obeys this attribute.
#define JUTE_LAMBDA __attribute__((always_inline))

namespace jute::kernel {

using abi::Fault;
using abi::Int;
using abi::Tile;
using abi::Word;

/// The lanes of a vector of any type. A vector need not fill a register, nor fit in one.
constexpr int kLanes = JUTE_LANES;

#if defined(__AVX512F__)
constexpr int kRegisterBytes = 64;
#elif defined(__AVX2__)
constexpr int kRegisterBytes = 32;
#else
constexpr int kRegisterBytes = 16;
#endif

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = __INT64_TYPE__;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = __UINT64_TYPE__;
using f32 = float;
using f64 = double;

/// Types that exist only in memory. The first two are computed as F32, and the last as Bool.
enum class f16 : u16 {};
enum class bf16 : u16 {};
enum class b8 : u8 {};

/// Builtins may return a GCC-style vector, which is a different type with the same mangled name. Convert it to a Vector
/// before it reaches a template: a kernel that instantiates one template with both types does not compile.
template <class T, int N = kLanes>
using Vector = T __attribute__((ext_vector_type(N)));

using I8 = Vector<i8>;
using I16 = Vector<i16>;
using I32 = Vector<i32>;
using I64 = Vector<i64>;
using U8 = Vector<u8>;
using U16 = Vector<u16>;
using U32 = Vector<u32>;
using U64 = Vector<u64>;
using F32 = Vector<f32>;
using F64 = Vector<f64>;

/// Each lane is 0 or -1.
using Bool = I32;

template <class V>
using Element = __remove_reference_t(decltype(V{}[0]));

template <class V>
constexpr int kLanesOf = __builtin_vectorelements(V);

template <class To, class From>
JUTE_INLINE To bit_cast(From value) {
  return __builtin_bit_cast(To, value);
}

template <class V, class T>
JUTE_INLINE V splat(T value) {
  return V(static_cast<Element<V>>(value));
}

/// Returns a vector whose every lane is the element in the word's low bytes.
template <class V>
JUTE_INLINE V from_word(Word word) {
  Element<V> element;
  __builtin_memcpy(&element, &word, sizeof element);
  return V(element);
}

/// Converts the result of a comparison, whose lanes are as wide as its operands', to a Bool.
template <class T, int N>
JUTE_INLINE Vector<i32, N> mask(Vector<T, N> comparison) {
  if constexpr (sizeof(T) == 1) {  // Comparing bytes gives plain char, which may be unsigned.
    return __builtin_convertvector(bit_cast<Vector<i8, N>>(comparison), Vector<i32, N>);
  } else {
    return __builtin_convertvector(comparison, Vector<i32, N>);
  }
}

template <class T, int N>
JUTE_INLINE Vector<T, N> select(Vector<i32, N> condition, Vector<T, N> yes, Vector<T, N> no) {
  return __builtin_convertvector(condition < 0, decltype(yes < no)) ? yes : no;
}

template <class T, T... kValues>
struct Sequence {};

/// 0, 1, ... N - 1 as template arguments.
template <int N>
using Count = __make_integer_seq<Sequence, int, N>;

template <class V, int... kIds>
JUTE_INLINE V lane_ids(Sequence<int, kIds...> /*ids*/) {
  return V{kIds...};
}

template <class V>
JUTE_INLINE V lane_ids() {
  return lane_ids<V>(Count<kLanesOf<V>>{});
}

JUTE_INLINE Int min(Int a, Int b) { return a < b ? a : b; }
JUTE_INLINE Int max(Int a, Int b) { return a > b ? a : b; }

/// These two round towards minus infinity, for a positive divisor.
JUTE_INLINE Int floor_div(Int a, Int divisor) { return (a / divisor) - (a % divisor < 0 ? 1 : 0); }
JUTE_INLINE Int floor_mod(Int a, Int divisor) { return (a % divisor) + (a % divisor < 0 ? divisor : 0); }

/// Returns a mask of the first `count` lanes. The count may be negative or exceed N.
template <int N = kLanes>
JUTE_INLINE Vector<i32, N> first_lanes(Int count) {
  return lane_ids<Vector<i32, N>>() < static_cast<i32>(max(min(count, N), 0));
}

/// Returns a word whose bit i is set if lane i is true.
template <int N>
JUTE_INLINE u32 lane_bits(Vector<i32, N> live) {
  if constexpr (N == 16) {
    return bit_cast<u16>(__builtin_convertvector(live < 0, Vector<bool, N>));
  } else if constexpr (N == 8) {
    return bit_cast<u8>(__builtin_convertvector(live < 0, Vector<bool, N>));
  } else {
    return __builtin_reduce_or(live & (1 << lane_ids<Vector<i32, N>>()));
  }
}

template <int N>
JUTE_INLINE bool any(Vector<i32, N> condition) {
  return lane_bits(condition) != 0;
}

/// a * b + c, with one rounding on every target but x86-64-v2, which has no such instruction.
template <class V>
JUTE_INLINE V fma(V a, V b, V c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_elementwise_fma(a, b, c);
#else
  return (a * b) + c;
#endif
}

}  // namespace jute::kernel
