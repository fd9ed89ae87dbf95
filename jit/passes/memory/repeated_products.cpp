#include "jit/passes/memory/repeated_products.h"

#include <cstdint>
#include <map>

#include "jit/ir/narrow_product.h"

namespace jute::jit {
namespace {

/// A packed copy that is read fewer times does not repay its trip through memory.
constexpr std::size_t kFewestRepetitions = 3;

/// Returns words that are equal for matmuls with the same schedule and the same right operands.
std::vector<std::int64_t> key_of(const Program& program, const Roots& roots, ValueId id) {
  std::vector<std::int64_t> words;
  for (int position = 0; position < program[id].operands.size(); ++position) {
    const Shape& shape = program[program[id].operands[position]].shape;
    const StridedOperand& operand = roots.heavy_operands.at(id)[position];
    words.push_back(shape.rank());
    for (int axis = 0; axis < shape.rank(); ++axis) {
      words.insert(words.end(), {shape[axis], operand.address.factor_of(axis)});
    }
    if (position % 2 == 0) continue;
    words.push_back(operand.base);
    operand.address.encode(words);
  }
  return words;
}

}  // namespace

std::vector<Repeat> repeated_products(const Program& program, const Fusion& fusion, const Policy& policy) {
  std::vector<Repeat> repeats(fusion.kernels.size());
  if (!policy.shares_packed_weights) return repeats;
  std::map<std::vector<std::int64_t>, std::vector<std::size_t>> alike;
  for (std::size_t number = 0; number < fusion.kernels.size(); ++number) {
    const std::optional<ValueId> id = fusion.kernels[number].heavy;
    if (!id || program[*id].kind() != Kind::matmul || is_narrow_product(program, program[*id])) continue;
    alike[key_of(program, fusion.roots, *id)].push_back(number);
  }
  for (const auto& [key, numbers] : alike) {
    if (numbers.size() < kFewestRepetitions) continue;
    for (const std::size_t number : numbers) repeats[number] = {Repetition::later, numbers.front()};
    repeats[numbers.front()].repetition = Repetition::first;
  }
  return repeats;
}

}  // namespace jute::jit
