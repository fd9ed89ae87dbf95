/// The primitives: the scalar functions that elementwise nodes apply. A row of `kPrimitives` tells the compiler how to
/// type, cost and print one. Their gradient rules are in ops/core/unary.cpp and binary.cpp.
#pragma once

#include <cstdint>
#include <string_view>

#include "jit/ir/enum_table.h"

namespace jute {

enum class Prim : std::uint8_t {
  cast,
  /// The same bits as another dtype. Every pattern survives, a signalling NaN's too.
  bitcast,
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
  /// philox(position, stream, seed): 64 random bits from three uint64. So a random value is a pure function.
  philox,
  /// checked_index(index, size), both int32 or both int64, with size > 0. A negative index counts from the end.
  /// An index outside -size to size - 1 gives 0 and a fault, which the runtime raises at the next wait.
  checked_index,
};

/// The dtypes that a primitive takes and gives. Operands share one dtype: operators cast them first.
enum class Typing : std::uint8_t {
  number,      ///< Integers or floats; the result has their dtype.
  floating,    ///< Floats only.
  integer,     ///< Integers only.
  bits,        ///< Integers or bools.
  comparison,  ///< Integers or floats; the result is bool.
  selection,   ///< A bool, then two operands of any one dtype.
  conversion,  ///< Any dtype to any other.
  same_size,   ///< Integers or floats, to another such dtype of the same size.
};

/// Roughly how many instructions an element takes. Fusion weighs computing a value again against storing and loading
/// it.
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
  /// Manifests store this name, so it must never change.
  std::string_view name;
  int arity;
  Typing typing;
  Cost cost;
  /// The call in kernel source, with {0}, {1} and {2} for the operands.
  std::string_view source;
  /// The header in codegen_templates/cpu/ that defines what `source` calls, without ".h". CUDA does not read this
  /// field: its definitions are in codegen_templates/cuda/functions.cuh and arithmetic.cuh.
  std::string_view prelude;
  Reads gradient_reads;
};

inline constexpr Primitive kPrimitives[] = {
    {Prim::cast, "cast", 1, Typing::conversion, Cost::cheap, "{0}", "convert", Reads::nothing},
    {Prim::bitcast, "bitcast", 1, Typing::same_size, Cost::cheap, "{0}", "memory", Reads::nothing},
    {Prim::negative, "negative", 1, Typing::number, Cost::cheap, "-{0}", "arithmetic", Reads::nothing},
    {Prim::abs, "abs", 1, Typing::number, Cost::cheap, "abs({0})", "arithmetic", Reads::operands},
    {Prim::bitwise_not, "bitwise_not", 1, Typing::bits, Cost::cheap, "~{0}", "arithmetic", Reads::nothing},
    {Prim::floor, "floor", 1, Typing::floating, Cost::cheap, "floor({0})", "rounding", Reads::nothing},
    {Prim::ceil, "ceil", 1, Typing::floating, Cost::cheap, "ceil({0})", "rounding", Reads::nothing},
    {Prim::round, "round", 1, Typing::floating, Cost::cheap, "round({0})", "rounding", Reads::nothing},
    {Prim::sqrt, "sqrt", 1, Typing::floating, Cost::division, "sqrt({0})", "arithmetic", Reads::result},
    {Prim::exp, "exp", 1, Typing::floating, Cost::transcendental, "exp({0})", "exp", Reads::result},
    {Prim::expm1, "expm1", 1, Typing::floating, Cost::library, "expm1({0})", "wide", Reads::result},
    {Prim::log, "log", 1, Typing::floating, Cost::transcendental, "log({0})", "log", Reads::operands},
    {Prim::log1p, "log1p", 1, Typing::floating, Cost::library, "log1p({0})", "wide", Reads::operands},
    {Prim::log2, "log2", 1, Typing::floating, Cost::library, "log2({0})", "wide", Reads::operands},
    {Prim::log10, "log10", 1, Typing::floating, Cost::library, "log10({0})", "wide", Reads::operands},
    {Prim::sigmoid, "sigmoid", 1, Typing::floating, Cost::transcendental, "sigmoid({0})", "sigmoid", Reads::result},
    {Prim::erf, "erf", 1, Typing::floating, Cost::transcendental, "erf({0})", "erf", Reads::operands},
    {Prim::erfinv, "erfinv", 1, Typing::floating, Cost::library, "erfinv({0})", "erfinv", Reads::result},
    {Prim::sin, "sin", 1, Typing::floating, Cost::library, "sin({0})", "sine", Reads::operands},
    {Prim::cos, "cos", 1, Typing::floating, Cost::library, "cos({0})", "sine", Reads::operands},
    {Prim::tan, "tan", 1, Typing::floating, Cost::library, "tan({0})", "sine", Reads::result},
    {Prim::asin, "asin", 1, Typing::floating, Cost::library, "asin({0})", "library", Reads::operands},
    {Prim::acos, "acos", 1, Typing::floating, Cost::library, "acos({0})", "library", Reads::operands},
    {Prim::atan, "atan", 1, Typing::floating, Cost::library, "atan({0})", "sine", Reads::operands},
    {Prim::sinh, "sinh", 1, Typing::floating, Cost::library, "sinh({0})", "library", Reads::operands},
    {Prim::cosh, "cosh", 1, Typing::floating, Cost::library, "cosh({0})", "library", Reads::operands},
    {Prim::tanh, "tanh", 1, Typing::floating, Cost::transcendental, "tanh({0})", "tanh", Reads::result},
    {Prim::asinh, "asinh", 1, Typing::floating, Cost::library, "asinh({0})", "library", Reads::operands},
    {Prim::acosh, "acosh", 1, Typing::floating, Cost::library, "acosh({0})", "library", Reads::operands},
    {Prim::atanh, "atanh", 1, Typing::floating, Cost::library, "atanh({0})", "library", Reads::operands},
    {Prim::erfc, "erfc", 1, Typing::floating, Cost::library, "erfc({0})", "library", Reads::operands},
    {Prim::cbrt, "cbrt", 1, Typing::floating, Cost::library, "cbrt({0})", "library", Reads::result},
    {Prim::lgamma, "lgamma", 1, Typing::floating, Cost::library, "lgamma({0})", "library", Reads::operands},
    {Prim::add, "add", 2, Typing::number, Cost::cheap, "{0} + {1}", "arithmetic", Reads::nothing},
    {Prim::subtract, "subtract", 2, Typing::number, Cost::cheap, "{0} - {1}", "arithmetic", Reads::nothing},
    {Prim::multiply, "multiply", 2, Typing::number, Cost::cheap, "{0} * {1}", "arithmetic", Reads::other_operands},
    {Prim::divide, "divide", 2, Typing::floating, Cost::division, "{0} / {1}", "arithmetic", Reads::operands},
    {Prim::floor_divide, "floor_divide", 2, Typing::number, Cost::transcendental, "floor_divide({0}, {1})", "division",
     Reads::nothing},
    {Prim::mod, "mod", 2, Typing::number, Cost::transcendental, "mod({0}, {1})", "division", Reads::operands},
    {Prim::pow, "pow", 2, Typing::number, Cost::library, "pow({0}, {1})", "pow", Reads::everything},
    {Prim::atan2, "atan2", 2, Typing::floating, Cost::library, "atan2({0}, {1})", "sine", Reads::operands},
    {Prim::hypot, "hypot", 2, Typing::floating, Cost::library, "hypot({0}, {1})", "hypot", Reads::everything},
    {Prim::fmod, "fmod", 2, Typing::floating, Cost::library, "fmod({0}, {1})", "division", Reads::operands},
    {Prim::maximum, "maximum", 2, Typing::number, Cost::cheap, "maximum({0}, {1})", "arithmetic", Reads::operands},
    {Prim::minimum, "minimum", 2, Typing::number, Cost::cheap, "minimum({0}, {1})", "arithmetic", Reads::operands},
    {Prim::bitwise_and, "bitwise_and", 2, Typing::bits, Cost::cheap, "{0} & {1}", "arithmetic", Reads::nothing},
    {Prim::bitwise_or, "bitwise_or", 2, Typing::bits, Cost::cheap, "{0} | {1}", "arithmetic", Reads::nothing},
    {Prim::bitwise_xor, "bitwise_xor", 2, Typing::bits, Cost::cheap, "{0} ^ {1}", "arithmetic", Reads::nothing},
    {Prim::left_shift, "left_shift", 2, Typing::integer, Cost::cheap, "left_shift({0}, {1})", "shift", Reads::nothing},
    {Prim::right_shift, "right_shift", 2, Typing::integer, Cost::cheap, "right_shift({0}, {1})", "shift",
     Reads::nothing},
    {Prim::equal, "equal", 2, Typing::comparison, Cost::cheap, "mask({0} == {1})", "arithmetic", Reads::nothing},
    {Prim::not_equal, "not_equal", 2, Typing::comparison, Cost::cheap, "mask({0} != {1})", "arithmetic",
     Reads::nothing},
    {Prim::less, "less", 2, Typing::comparison, Cost::cheap, "mask({0} < {1})", "arithmetic", Reads::nothing},
    {Prim::less_equal, "less_equal", 2, Typing::comparison, Cost::cheap, "mask({0} <= {1})", "arithmetic",
     Reads::nothing},
    {Prim::select, "select", 3, Typing::selection, Cost::cheap, "select({0}, {1}, {2})", "arithmetic", Reads::nothing},
    {Prim::philox, "philox", 3, Typing::integer, Cost::library, "philox({0}, {1}, {2})", "random", Reads::nothing},
    {Prim::checked_index, "checked_index", 2, Typing::integer, Cost::cheap, "checked_index({0}, {1}, {2}, {3}, {4})",
     "checked_index", Reads::nothing},
};
static_assert(has_a_row_for_each_enumerator<kPrimitives>(),
              "kPrimitives needs one row for each Prim, in the enum's order");

constexpr const Primitive& primitive(Prim id) { return row_in(kPrimitives, id); }

}  // namespace jute
