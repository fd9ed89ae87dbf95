#include "jit/backend/emit_steps.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "jit/ir/narrow_product.h"
#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

View view_of(const Program& program, const Shape& shape, const StridedOperand& operand) {
  View view{launch_part(operand.address, size_of(program[operand.base].dtype)), shape, {}, program[operand.base].dtype};
  view.address.base = Argument::Base::value;
  view.address.id = operand.base;
  for (int axis = 0; axis < shape.rank(); ++axis) view.strides.push_back(operand.address.factor_of(axis));
  return view;
}

View word_of(const Value& scalar) {
  View view{.address = {scalar.constant.value_or(0)}, .dtype = scalar.dtype, .is_word = true};
  if (!scalar.constant) view.address.multiples.push_back({scalar.first_argument, 1});
  return view;
}

/// Permutes the view of a weight [O, C, kernel...] to [kernel..., C, O], as the convolution kernels see it.
void permute_weight(View& weight) {
  const auto permute = [](auto& axes) {
    std::swap(axes[0], axes[1]);
    std::rotate(axes.begin(), axes.begin() + 2, axes.end());
  };
  permute(weight.shape);
  permute(weight.strides);
}

HeavyNode heavy_node(const Program& program, const Roots& roots, ValueId id) {
  const Value& value = program[id];
  HeavyNode node{value.operation,
                 program[value.operands[0]].dtype,
                 {},
                 view_of(program, value.shape, {id, flatten(coordinates_of(value.shape), value.shape)}),
                 {}};
  for (int position = 0; position < value.operands.size(); ++position) {
    const Value& operand = program[value.operands[position]];
    node.operands.push_back(is_passed_as_word(program, value, position)
                                ? word_of(operand)
                                : view_of(program, operand.shape, roots.heavy_operands.at(id)[position]));
  }
  if (value.kind() == Kind::convolution || value.kind() == Kind::convolution_image_gradient) {
    permute_weight(node.operands[1]);
  }
  if (value.kind() == Kind::convolution_weight_gradient) permute_weight(node.result);
  return node;
}

/// A scatter combines into its result, which must first hold a copy of its base.
Copy copy_of_base(const Program& program, ValueId scatter) {
  return {.from = {.base = Argument::Base::value, .id = program[scatter].operands[1]},
          .to = {.base = Argument::Base::value, .id = scatter},
          .bytes = bytes_of(program[scatter])};
}

}  // namespace

std::vector<Step> emit_steps(const Program& program, const Fusion& fusion, std::span<const Repeat> repeats,
                             const Backend& backend, KernelMemo& memo) {
  std::vector<Step> steps;
  steps.reserve(fusion.kernels.size());
  for (std::size_t number = 0; number < fusion.kernels.size(); ++number) {
    const FusedKernel& kernel = fusion.kernels[number];
    if (kernel.heavy) {
      HeavyNode node = heavy_node(program, fusion.roots, *kernel.heavy);
      node.repetition = repeats[number].repetition;
      std::optional<Step> epilogue;
      if (!kernel.nests.empty()) epilogue = memo.emit(program, kernel, backend);
      steps.push_back(backend.emit_heavy(program, kernel, std::move(node), std::move(epilogue)));
    } else {
      Step& step = steps.emplace_back(memo.emit(program, kernel, backend));
      if (kernel.nests[0].nest.scatter) step.copy = copy_of_base(program, kernel.writes[0]);
    }
  }
  return steps;
}

}  // namespace jute::jit
