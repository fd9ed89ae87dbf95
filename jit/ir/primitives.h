/// The scalar functions that elementwise nodes apply. A row of the table is all that the compiler knows of one.
#pragma once

#include <cstdint>
#include <string_view>

namespace jute {

enum class Prim : std::uint8_t {
  cast,
  negative,
  abs,
  bitwise_not,
  floor,
  ceil,
  round,
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  log2,
  log10,
  sigmoid,
  erf,
  erfinv,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erfc,
  cbrt,
  lgamma,
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  mod,
  pow,
  atan2,
  hypot,
  /// The remainder with the dividend's sign, as in C.
  fmod,
  maximum,
  minimum,
  bitwise_and,
  bitwise_or,
  bitwise_xor,
  left_shift,
  right_shift,
  equal,
  not_equal,
  less,
  less_equal,
  select,
  /// philox(position, stream, seed): 64 random bits from three uint64. It makes a random value a pure function.
  philox,
  /// checked_index(index, size), both int32 or both int64, with size > 0. A negative index counts from the end.
  /// One outside -size to size - 1 gives 0 and a fault, which the runtime raises at the next wait.
  checked_index,
};

inline constexpr int kPrimCount = static_cast<int>(Prim::checked_index) + 1;

/// What a node's operands and result must be. Operands share one dtype: operators cast them first.
enum class Typing : std::uint8_t {
  number,      ///< Integers or floats; the result has their dtype.
  floating,    ///< Floats only.
  integer,     ///< Integers only.
  bits,        ///< Integers or bools.
  comparison,  ///< Integers or floats; the result is bool.
  selection,   ///< A bool, then two operands of any one dtype.
  conversion,  ///< Any dtype to any other.
};

/// Roughly the instructions that an element takes. Fusion weighs it against the cost of a store and a load.
enum class Cost : std::uint8_t { cheap = 1, division = 5, transcendental = 16, library = 48 };

/// The values that a gradient rule reads, which history must therefore keep. Operands that are not floats
/// (conditions and indices) are always kept.
enum class Reads : std::uint8_t {
  nothing,
  result,
  operands,
  other_operands,  ///< Each operand's gradient reads only the others, as in a product.
  everything,
};

struct Primitive {
  Prim id;
  std::string_view name;
  int arity;
  Typing typing;
  Cost cost;
  /// The call in kernel source, with {0}, {1} and {2} for the operands.
  std::string_view source;
  /// The file of codegen_templates/<target>/ that defines what `source` calls, without its ending.
  std::string_view prelude;
  Reads gradient_reads;
};

const Primitive& primitive(Prim id);

}  // namespace jute
