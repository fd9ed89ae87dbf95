#include "jit/ir/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "jit/ir/error.h"

namespace jute {
namespace {

bool broadcasts(const Shape& from, const Shape& to) {
  const int extra = to.rank() - from.rank();
  if (extra < 0) return false;
  for (int axis = 0; axis < from.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis + extra]) return false;
  }
  return true;
}

bool is_well_typed(const Program& program, const Value& value) {
  const Primitive& row = primitive(value.operation.prim);
  if (value.operands.size() != row.arity) return false;
  const Dtype dtype = program[value.operands.back()].dtype;
  for (int position = 0; position < row.arity; ++position) {
    const bool is_condition = row.typing == Typing::selection && position == 0;
    if (program[value.operands[position]].dtype != (is_condition ? Dtype::boolean : dtype)) return false;
  }
  switch (row.typing) {
    case Typing::number: return value.dtype == dtype && dtype != Dtype::boolean;
    case Typing::floating: return value.dtype == dtype && is_float(dtype);
    case Typing::integer: return value.dtype == dtype && is_integer(dtype);
    case Typing::bits: return value.dtype == dtype && !is_float(dtype);
    case Typing::comparison: return value.dtype == Dtype::boolean && dtype != Dtype::boolean;
    case Typing::selection: return value.dtype == dtype;
    case Typing::conversion: return true;
  }
  return false;
}

bool can_combine(const Value& value) {
  const Combine combine = value.operation.combine;
  if (combine == Combine::assign) return value.kind() == Kind::reindex_reduce;
  if (primitive(prim_of(combine)).typing == Typing::bits) return !is_float(value.dtype);
  return value.dtype != Dtype::boolean && !is_half(value.dtype);
}

bool has_valid_map(const Program& program, const Value& value, const Shape& loop, const Shape& indexed) {
  const Value& second = program[value.operands[1]];
  return std::ssize(value.operation.map().point) == indexed.rank() && second.dtype == value.dtype &&
         broadcasts(second.shape, value.shape) &&
         std::all_of(value.operands.begin() + 2, value.operands.end(),
                     [&](ValueId id) { return is_integer(program[id].dtype) && broadcasts(program[id].shape, loop); });
}

bool keeps_its_contract(const Program& program, const Value& value) {
  if (value.operands.empty()) return value.kind() <= Kind::coordinate;
  const Value& source = program[value.operands[0]];
  if (value.kind() == Kind::sort) {
    return value.dtype == Dtype::int32 && source.shape.rank() == 2 && value.shape.rank() == 2 &&
           value.shape[0] == source.shape[0] && value.shape[1] <= source.shape[1];
  }
  if (value.kind() != Kind::elementwise && source.dtype != value.dtype) return false;
  switch (value.kind()) {
    case Kind::elementwise:
      return is_well_typed(program, value) && std::ranges::all_of(value.operands, [&](ValueId id) {
               return broadcasts(program[id].shape, value.shape);
             });
    case Kind::reshape: return source.shape.numel() == value.shape.numel();
    case Kind::reduce: {
      std::int64_t kept = 1;
      for (int axis = 0; axis < source.shape.rank(); ++axis) {
        kept *= value.operation.axes.has(axis) ? 1 : source.shape[axis];
      }
      return can_combine(value) && kept == value.shape.numel();
    }
    case Kind::reindex: return value.operands.size() >= 2 && has_valid_map(program, value, value.shape, source.shape);
    case Kind::reindex_reduce:
      return value.operands.size() >= 2 && can_combine(value) &&
             has_valid_map(program, value, source.shape, value.shape);
    case Kind::scan: return can_combine(value) && value.shape.rank() == 3 && value.shape == source.shape;
    default: return is_heavy(value.kind()) && is_float(value.dtype);
  }
}

}  // namespace

std::string to_string(const Program& program, ValueId id) {
  const Value& value = program[id];
  const Operation& operation = value.operation;
  std::string text = fmt::format(
      "%{} = {}", id, value.kind() == Kind::elementwise ? primitive(operation.prim).name : name_of(value.kind()));
  if (value.kind() == Kind::reduce || value.kind() == Kind::reindex_reduce || value.kind() >= Kind::scan) {
    text += fmt::format(" {}", name_of(operation.combine));
  }
  for (const ValueId operand : value.operands) text += fmt::format(" %{}", operand);
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (operation.axes.has(axis)) text += fmt::format(" i{}", axis);
  }
  if (value.kind() == Kind::reindex || value.kind() == Kind::reindex_reduce) {
    for (const Index& index : operation.map().point) text += fmt::format(" [{}]", to_string(index));
  }
  return fmt::format("{} : {}{}{}", text, name_of(value.dtype), to_string(value.shape), value.kept ? ", kept" : "");
}

void verify(const Program& program) {
  for (ValueId id = 0; id < program.size(); ++id) {
    const bool ordered = std::ranges::all_of(program[id].operands, [id](ValueId operand) { return operand < id; });
    if (!ordered || !keeps_its_contract(program, program[id])) {
      throw InternalError(fmt::format("a malformed node, {}", to_string(program, id)));
    }
  }
}

std::string to_string(const Program& program) {
  std::string text;
  for (ValueId id = 0; id < program.size(); ++id) text += to_string(program, id) + '\n';
  return text;
}

}  // namespace jute
