#include "jit/ir/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "jit/ir/contracts.h"
#include "jit/ir/error.h"

namespace jute {

std::string to_string(const Program& program, ValueId id) {
  const Value& value = program[id];
  const Operation& operation = value.operation;
  std::string text = fmt::format(
      "%{} = {}", id, value.kind() == Kind::elementwise ? primitive(operation.prim).name : name_of(value.kind()));
  if (info_of(value.kind()).has_combine) {
    text += fmt::format(" {}", name_of(operation.combine));
  }
  for (const ValueId operand : value.operands) text += fmt::format(" %{}", operand);
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (operation.axes.has(axis)) text += fmt::format(" i{}", axis);
  }
  if (info_of(value.kind()).detail == DetailType::map) {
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
