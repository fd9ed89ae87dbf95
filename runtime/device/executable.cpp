#include "runtime/device/executable.h"

namespace jute {

void give_memory(std::span<const jit::Output> outputs, std::span<std::shared_ptr<Storage>> memory, Place place) {
  for (const auto& [value, bytes, donor] : outputs) {
    if (donor) memory[value] = memory[*donor];
    if (!memory[value]) memory[value] = std::make_shared<Storage>(bytes, place);
    memory[value]->packed_forms.reset();
  }
}

}  // namespace jute
