/// A float32 matmul that decodes its right operand as it reads it. Only the pass read_narrow makes one.
///
/// The right operand is seen as lines, which run along its one axis in Operation::axes. Each line is cut into equal
/// groups. A weight is (code - zero) * scale. The codes are bytes or 16-bit floats, of one of these shapes:
///
///     [lines * groups, group]
///     [lines, groups, group]
///     [lines, groups, 1, group / 2]   A group's first half is byte & mask, and its second (byte >> shift) & mask.
///
/// The zero point and the scale broadcast to the codes. They are float32, or have a dtype that codes may have.
#pragma once

#include <cstdint>

#include "jit/ir/program.h"

namespace jute::jit {

/// The positions of the operands.
struct NarrowOperand {
  enum : std::uint8_t { left, codes, zero, scale, shift, mask };
};

/// A recorded product by the weights of `dequantize_groups`. The user has chosen speed, so a target may round the left
/// operand to 8 bits in the same groups, and multiply integers.
inline Operation rounding_matmul() { return {.kind = Kind::matmul, .prim = Prim::round}; }
inline bool may_round_left(const Operation& operation) {
  return operation.kind == Kind::matmul && operation.prim == Prim::round;
}

inline bool is_narrow_product(const Program& program, const Value& value) {
  return value.kind() == Kind::matmul && program[value.operands[NarrowOperand::codes]].dtype != value.dtype;
}

/// Whether a heavy value's kernel takes this operand as an argument word, so that it needs no memory.
inline bool is_passed_as_word(const Program& program, const Value& heavy, int position) {
  return position > NarrowOperand::codes && is_narrow_product(program, heavy) &&
         program[heavy.operands[position]].kind() == Kind::scalar;
}

}  // namespace jute::jit
