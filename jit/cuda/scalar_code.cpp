#include "jit/cuda/scalar_code.h"

#include <fmt/core.h>

#include <utility>

#include "jit/ir/error.h"

namespace jute::jit::cuda {
namespace {

Code rounded(Dtype dtype, Code value) {
  return is_half(dtype) ? code("round_to<" + element_type(dtype) + ">({0})", std::move(value)) : value;
}

Code cast_code(Dtype to, Dtype from, Code value) {
  if (to == Dtype::boolean) return code("{0} != 0", std::move(value));
  // A 16-bit float is rounded once, from a type that holds the value exactly.
  const bool is_wide = size_of(from) >= 4 && from != Dtype::float32;
  const std::string type = is_half(to) && is_wide ? "f64" : value_type(to);
  if (type != value_type(from)) value = code("convert<" + type + ">({0})", std::move(value));
  return rounded(to, std::move(value));
}

bool can_overflow(Prim prim) {
  return prim == Prim::negative || prim == Prim::add || prim == Prim::subtract || prim == Prim::multiply;
}

}  // namespace

std::string element_type(Dtype dtype) { return std::string(info_of(dtype).element); }

std::string value_type(Dtype dtype) {
  if (dtype == Dtype::boolean) return "bool";
  return element_type(info_of(dtype).computed_in);
}

Code decoded(Dtype dtype, Code element) {
  return dtype == Dtype::boolean || is_half(dtype) ? code("decode({0})", std::move(element)) : element;
}

Code apply_code(Prim prim, Dtype dtype, Dtype operand_dtype, std::vector<Code> operands) {
  const Primitive& row = primitive(prim);
  if (row.typing == Typing::conversion) return cast_code(dtype, operand_dtype, std::move(operands[0]));
  if (prim == Prim::bitcast) {
    return {fmt::format("reinterpret<{}, {}>({{0}})", element_type(dtype), element_type(operand_dtype)),
            std::move(operands)};
  }
  if (prim == Prim::bitwise_not && dtype == Dtype::boolean) return {"!{0}", std::move(operands)};
  if (is_integer(dtype) && can_overflow(prim)) {
    for (Code& operand : operands) operand = code("wrapping({0})", std::move(operand));
  }
  Code result{std::string(row.source), std::move(operands)};
  return row.typing == Typing::selection ? result : rounded(dtype, std::move(result));
}

Code combine_code(Combine combine, Dtype dtype, Code total, Code term) {
  if (combine == Combine::assign) return term;
  return apply_code(prim_of(combine), dtype, dtype, {std::move(total), std::move(term)});
}

Code combiner_code(Combine combine) {
  switch (combine) {
    case Combine::add: return {"Add{}"};
    case Combine::multiply: return {"Multiply{}"};
    case Combine::maximum: return {"Maximum{}"};
    case Combine::minimum: return {"Minimum{}"};
    case Combine::bitwise_and: return {"BitwiseAnd{}"};
    case Combine::bitwise_or: return {"BitwiseOr{}"};
    case Combine::bitwise_xor: return {"BitwiseXor{}"};
    case Combine::assign: break;
  }
  throw InternalError("assign has no function object");
}

Code identity_code(Combine combine, Dtype dtype) {
  const auto bits = static_cast<std::uint64_t>(identity_of(combine, dtype));
  return {bits == 0 ? value_type(dtype) + "{}" : fmt::format("from_word<{}>({:#x})", element_type(dtype), bits)};
}

}  // namespace jute::jit::cuda
