#include "jit/cpu/vector_code.h"

#include <fmt/core.h>

#include <cctype>
#include <utility>

namespace jute::jit {
namespace {

Code rounded(LoopBuilder& builder, Dtype dtype, Code value) {
  if (!is_half(dtype)) return value;
  builder.need("half");
  return code(dtype == Dtype::float16 ? "round_float16({0})" : "round_bfloat16({0})", std::move(value));
}

Code cast_code(LoopBuilder& builder, Dtype to, Dtype from, Code value) {
  if (to == Dtype::boolean) return code("mask({0} != 0)", std::move(value));
  if (from == Dtype::boolean) return code(fmt::format("from_bool<{}>({{0}})", vector_type(to)), std::move(value));
  // A 16-bit float is rounded once, from a type that holds the value exactly.
  const bool is_wide = size_of(from) >= 4 && from != Dtype::float32;
  const std::string type = is_half(to) && is_wide ? "F64" : vector_type(to);
  if (type != vector_type(from)) value = code(fmt::format("convert<{}>({{0}})", type), std::move(value));
  return rounded(builder, to, std::move(value));
}

}  // namespace

std::string_view element_type(Dtype dtype) { return info_of(dtype).element; }

std::string vector_type(Dtype dtype) {
  if (dtype == Dtype::boolean) return "Bool";
  std::string name(element_type(info_of(dtype).computed_in));
  name[0] = static_cast<char>(std::toupper(name[0]));
  return name;
}

Code apply_code(LoopBuilder& builder, Prim prim, Dtype dtype, Dtype operand_dtype, std::vector<Code> operands) {
  const Primitive& row = primitive(prim);
  builder.need(row.prelude);
  if (row.typing == Typing::conversion) return cast_code(builder, dtype, operand_dtype, std::move(operands[0]));
  if (prim == Prim::bitcast) {
    return {fmt::format("reinterpret<{}, {}>({{0}})", element_type(dtype), element_type(operand_dtype)),
            std::move(operands)};
  }
  Code result{std::string(row.source), std::move(operands)};
  return row.typing == Typing::selection ? result : rounded(builder, dtype, std::move(result));
}

Code combine_code(LoopBuilder& builder, Combine combine, Dtype dtype, Code total, Code term) {
  if (combine == Combine::assign) return term;
  return apply_code(builder, prim_of(combine), dtype, dtype, {std::move(total), std::move(term)});
}

Code combiner_code(LoopBuilder& builder, Combine combine, Dtype dtype) {
  return code(fmt::format("[]({0} a, {0} b) JUTE_LAMBDA {{ return {{0}}; }}", vector_type(dtype)),
              combine_code(builder, combine, dtype, code("a"), code("b")));
}

Code identity_code(Combine combine, Dtype dtype) {
  const std::int64_t bits = identity_of(combine, dtype);
  if (bits == 0) return {vector_type(dtype) + "{}"};
  if (dtype == Dtype::boolean) return code("splat<Bool>(-1)");
  return {fmt::format("from_word<{}>({:#x})", vector_type(dtype), static_cast<std::uint64_t>(bits))};
}

}  // namespace jute::jit
