#include "runtime/device/packed_weights.h"

#include <algorithm>
#include <map>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"

namespace jute {

struct PackedForm {
  PackedForm(std::int64_t bytes, Place place) : memory(bytes, place) {}

  Storage memory;
  bool is_filled = false;
};

struct PackedForms {
  struct Layout {
    int uses = 0;
    std::shared_ptr<PackedForm> form;
  };

  std::map<cache::Key, Layout> layouts;
  bool is_frozen = false;
};

namespace {

constexpr int kUsesBeforeKeeping = 2;
constexpr std::int64_t kMostKeptBytes = std::int64_t{1} << 30;

/// The weights that have a kept copy. A weight with several is listed once for each.
struct Keeper {
  std::weak_ptr<PackedForms> forms;
  std::int64_t bytes;
};

std::vector<Keeper>& keepers() {
  static auto* const never_destroyed = new std::vector<Keeper>;  // Other threads may outlive main.
  return *never_destroyed;
}

bool has_room_for(std::int64_t bytes) {
  std::erase_if(keepers(), [](const Keeper& keeper) { return keeper.forms.expired(); });
  for (const Keeper& keeper : keepers()) bytes += keeper.bytes;
  return bytes <= kMostKeptBytes;
}

/// Counts a use of `weight`, and returns the memory for its copy if that is to be kept.
std::shared_ptr<PackedForm> kept_form(Storage& storage, const WeightToPack& weight) {
  if (storage.is_exposed() || (storage.is_borrowed() && !storage.is_constant())) return nullptr;
  if (!weight.arena_offset && !(storage.packed_forms && storage.packed_forms->is_frozen)) return nullptr;
  if (!storage.packed_forms) storage.packed_forms = std::make_shared<PackedForms>();
  PackedForms::Layout& layout = storage.packed_forms->layouts[weight.layout];
  const bool is_being_filled = layout.form.use_count() > 1 && !layout.form->is_filled;
  if (is_being_filled) return nullptr;
  if (layout.form || layout.uses++ < kUsesBeforeKeeping) return layout.form;
  layout.uses = 0;
  if (!has_room_for(weight.bytes)) return nullptr;
  try {
    layout.form = std::make_shared<PackedForm>(weight.bytes, storage.place());
    keepers().push_back({storage.packed_forms, weight.bytes});
  } catch (const MemoryError&) {  // NOLINT(bugprone-empty-catch): the Plan runs without a kept copy.
  }
  return layout.form;
}

cache::Key layout_of(const jit::Call& call) {
  std::vector<std::int64_t> words;
  words.reserve(call.arguments.size());
  for (const jit::Argument& argument : call.arguments) words.push_back(argument.constant);
  return cache::key_of({call.source, {reinterpret_cast<const char*>(words.data()), std::span(words).size_bytes()}});
}

}  // namespace

WeightToPack::WeightToPack(const jit::Packing& packing, const jit::Call& call)
    : weight(packing.weight.id), layout(layout_of(call)), bytes(packing.bytes) {
  if (packing.workspace.base != jit::Argument::Base::none) arena_offset = packing.workspace.constant;
}

PackedWeights::PackedWeights(std::span<const WeightToPack> weights, std::span<const std::shared_ptr<Storage>> memory,
                             char* arena) {
  for (const WeightToPack& weight : weights) {
    const auto& form = forms_.emplace_back(kept_form(*memory[weight.weight], weight));
    char* const in_arena = weight.arena_offset ? arena + *weight.arena_offset : nullptr;
    addresses_.push_back(form ? form->memory.data() : in_arena);
  }
}

bool PackedWeights::needs_packing(std::size_t position) const {
  return forms_[position] ? !forms_[position]->is_filled : addresses_[position] != nullptr;
}

bool PackedWeights::fills_a_copy() const {
  return std::ranges::any_of(forms_, [](const auto& form) { return form && !form->is_filled; });
}

void PackedWeights::commit() const {
  for (std::size_t position = 0; position < forms_.size(); ++position) {
    stats().weights_packed += needs_packing(position) ? 1 : 0;
  }
  for (const auto& form : forms_) {
    if (form) form->is_filled = true;
  }
}

std::shared_ptr<PackedForms> frozen_forms() { return std::make_shared<PackedForms>(PackedForms{.is_frozen = true}); }

bool drop_packed_weights() {
  const GraphLock lock;
  bool has_dropped = false;
  for (const Keeper& keeper : std::exchange(keepers(), {})) {
    const std::shared_ptr<PackedForms> forms = keeper.forms.lock();
    if (!forms) continue;
    for (auto& [key, layout] : forms->layouts) layout = {};
    has_dropped = true;
  }
  return has_dropped;
}

}  // namespace jute
