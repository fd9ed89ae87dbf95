#include "jit/ir/operation_count.h"

#include "jit/ir/narrow_product.h"

namespace jute::jit {
namespace {

double count_of(const Shape& shape) { return static_cast<double>(shape.numel()); }

}  // namespace

std::int64_t depth_of(const Program& program, const Value& matmul) {
  if (is_narrow_product(program, matmul)) return program[matmul.operands[NarrowOperand::left]].shape.back();
  std::int64_t depth = 0;
  for (int position = 0; position < matmul.operands.size(); position += 2) {
    depth += program[matmul.operands[position]].shape.back();
  }
  return depth;
}

double multiply_add_count(const Program& program, const Value& value) {
  const auto operand = [&](int position) -> const Shape& { return program[value.operands[position]].shape; };
  const auto convolution = [](const Shape& output, const Shape& weight) {
    return count_of(output) * static_cast<double>(weight.stride(0));
  };
  // Each query meets every element of its head's keys and values.
  const auto attention = [&] {
    return (count_of(operand(1)) + count_of(operand(2))) * static_cast<double>(operand(0)[2]);
  };
  switch (value.kind()) {
    case Kind::matmul: return count_of(value.shape) * static_cast<double>(depth_of(program, value));
    case Kind::convolution: return convolution(value.shape, operand(1));
    case Kind::convolution_image_gradient: return convolution(operand(0), operand(1));
    case Kind::convolution_weight_gradient: return convolution(operand(1), value.shape);
    case Kind::attention: return attention();
    // The gradient takes five matrix products where attention takes two.
    case Kind::attention_gradient: return 2.5 * attention();
    default: return 0;
  }
}

double operation_count(const Program& program, const Value& value) {
  switch (value.kind()) {
    case Kind::elementwise: return value.operation.prim == Prim::cast ? 0 : count_of(value.shape);
    case Kind::reduce:
    case Kind::reindex_reduce:
    case Kind::scan: return value.operation.combine == Combine::assign ? 0 : count_of(program[value.operands[0]].shape);
    default: return 2 * multiply_add_count(program, value);
  }
}

}  // namespace jute::jit
