#include "jit/plan/routine.h"

#include <algorithm>
#include <utility>

#include "jit/ir/error.h"

namespace jute::jit {

Routine checks_of(const Routine& routine) {
  const Program& whole = routine.program;
  std::vector<bool> is_needed(whole.size());
  for (ValueId id = whole.size() - 1; id >= 0; --id) {
    if (routine.checks.contains(id)) is_needed[id] = true;
    if (!is_needed[id]) continue;
    for (const ValueId operand : whole[id].operands) is_needed[operand] = true;
  }

  Routine part{.arguments = routine.arguments, .seeds = routine.seeds, .draw_numbers = routine.draw_numbers};
  std::vector<ValueId> new_ids(whole.size(), Routine::kUnused);
  for (ValueId id = 0; id < whole.size(); ++id) {
    if (!is_needed[id]) continue;
    new_ids[id] = part.program.size();
    Value& value = part.program.values.emplace_back(whole[id]);
    for (ValueId& operand : value.operands) operand = new_ids[operand];
    value.kept = value.kind() == Kind::buffer || routine.checks.contains(id);
  }
  for (const ValueId input : routine.inputs) part.inputs.push_back(input == Routine::kUnused ? input : new_ids[input]);
  for (const auto& [id, name] : routine.checks) part.checks.emplace(new_ids[id], name);
  return part;
}

void add_verdict(Routine& routine) {
  Program& program = routine.program;
  const auto add = [&](Value value) {
    program.values.push_back(std::move(value));
    return program.size() - 1;
  };
  const auto apply = [&](Prim prim, Dtype dtype, const Shape& shape, const SmallVector<ValueId, 3>& operands) {
    return add({{.kind = Kind::elementwise, .prim = prim}, dtype, shape, operands});
  };
  std::optional<ValueId> verdict;
  for (const auto& [id, name] : routine.checks) {
    const Value check = program[id];
    const ValueId index = check.operands[0], size = check.operands[1];
    const ValueId lowest = apply(Prim::negative, check.dtype, {1}, {size});
    const ValueId is_above = apply(Prim::less_equal, Dtype::boolean, check.shape, {lowest, index});
    const ValueId is_below = apply(Prim::less, Dtype::boolean, check.shape, {index, size});
    const ValueId fits = apply(Prim::bitwise_and, Dtype::boolean, check.shape, {is_above, is_below});
    const Operation all{.kind = Kind::reduce, .combine = Combine::bitwise_and, .axes = Axes::all(check.shape.rank())};
    const ValueId all_fit = add({all, Dtype::boolean, {1}, {fits}});
    verdict = verdict ? apply(Prim::bitwise_and, Dtype::boolean, {1}, {*verdict, all_fit}) : all_fit;
  }
  ensure(verdict.has_value(), "a verdict is on some checks");
  program[routine.outputs.emplace_back(*verdict)].kept = true;
}

bool needs_checks_first(const Routine& routine) {
  const auto may_be_overwritten = [](const Value& value) { return value.kind() == Kind::buffer && !value.kept; };
  return !routine.checks.empty() && std::ranges::any_of(routine.program.values, may_be_overwritten);
}

bool has_cheap_checks(const Routine& routine) {
  return std::ranges::none_of(checks_of(routine).program.values,
                              [](const Value& value) { return is_heavy(value.kind()); });
}

}  // namespace jute::jit
