#include "runtime/device/argument_table.h"

#include <bit>

namespace jute {
namespace {

std::int64_t word_of(const void* pointer) { return std::bit_cast<std::int64_t>(pointer); }

}  // namespace

std::optional<std::size_t> ArgumentTable::add_packing(const jit::Step& step) {
  if (!step.packing) return std::nullopt;
  weights_to_pack_.emplace_back(*step.packing, step.calls[0]);
  return weights_to_pack_.size() - 1;
}

std::size_t ArgumentTable::add(std::span<const jit::Argument> arguments, const void* epilogue) {
  const std::size_t first = words_.size();
  for (const jit::Argument& argument : arguments) {
    const std::size_t word = words_.size();
    words_.push_back(argument.constant);
    for (const auto& [source, factor] : argument.multiples) by_argument_.push_back({word, source, factor});
    switch (argument.base) {
      case jit::Argument::Base::none:
      case jit::Argument::Base::bypass_cache: break;
      case jit::Argument::Base::value: by_value_.push_back({word, argument.id, 1}); break;
      case jit::Argument::Base::workspace: by_arena_.push_back({word, 0, 1}); break;
      case jit::Argument::Base::packed:
        by_packing_.push_back({word, static_cast<int>(weights_to_pack_.size()) - 1, 1});
        break;
      case jit::Argument::Base::kernel: words_.back() = word_of(epilogue); break;
      case jit::Argument::Base::faults:
        by_fault_.push_back({word, static_cast<int>(checked_indices_.size()), 1});
        checked_indices_.push_back(argument.id);
        break;
    }
  }
  return first;
}

std::vector<std::int64_t> ArgumentTable::fill(std::span<const std::shared_ptr<Storage>> memory,
                                              std::span<const std::int64_t> arguments, const void* arena,
                                              const PackedWeights& packed, std::span<abi::Fault> reports) const {
  std::vector<std::int64_t> words = words_;
  for (const Patch& patch : by_value_) words[patch.word] += word_of(memory[patch.source]->data());
  for (const Patch& patch : by_argument_) words[patch.word] += arguments[patch.source] * patch.factor;
  for (const Patch& patch : by_arena_) words[patch.word] += word_of(arena);
  for (const Patch& patch : by_packing_) words[patch.word] += word_of(packed.addresses()[patch.source]);
  for (const Patch& patch : by_fault_) words[patch.word] += word_of(&reports[patch.source]);
  return words;
}

std::vector<IndexFault> faults_in(std::span<const abi::Fault> reports, std::span<const ValueId> checked_indices) {
  std::vector<IndexFault> faults;
  for (std::size_t slot = 0; slot < reports.size(); ++slot) {
    if (reports[slot].raised != 0) faults.push_back({checked_indices[slot], reports[slot].index, reports[slot].size});
  }
  return faults;
}

}  // namespace jute
