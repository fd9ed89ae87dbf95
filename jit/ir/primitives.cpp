#include "jit/ir/primitives.h"

#include <algorithm>
#include <array>

namespace jute {
namespace {

constexpr std::array<Primitive, kPrimCount> kPrimitives = {{
    {Prim::cast, "cast", 1, Typing::conversion, Cost::cheap, "{0}", "convert", Reads::nothing},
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
    {Prim::erfinv, "erfinv", 1, Typing::floating, Cost::library, "erfinv({0})", "library", Reads::result},
    {Prim::sin, "sin", 1, Typing::floating, Cost::library, "sin({0})", "wide", Reads::operands},
    {Prim::cos, "cos", 1, Typing::floating, Cost::library, "cos({0})", "wide", Reads::operands},
    {Prim::tan, "tan", 1, Typing::floating, Cost::library, "tan({0})", "library", Reads::result},
    {Prim::asin, "asin", 1, Typing::floating, Cost::library, "asin({0})", "library", Reads::operands},
    {Prim::acos, "acos", 1, Typing::floating, Cost::library, "acos({0})", "library", Reads::operands},
    {Prim::atan, "atan", 1, Typing::floating, Cost::library, "atan({0})", "library", Reads::operands},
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
    {Prim::atan2, "atan2", 2, Typing::floating, Cost::library, "atan2({0}, {1})", "library", Reads::operands},
    {Prim::hypot, "hypot", 2, Typing::floating, Cost::library, "hypot({0}, {1})", "library", Reads::everything},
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
}};

static_assert(std::ranges::is_sorted(kPrimitives, {}, &Primitive::id), "one row for each Prim, in order");

}  // namespace

const Primitive& primitive(Prim id) { return kPrimitives[static_cast<int>(id)]; }

}  // namespace jute
