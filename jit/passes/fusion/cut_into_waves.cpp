#include "jit/passes/fusion/cut_into_waves.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "jit/passes/fusion/choose_roots.h"
#include "jit/passes/fusion/layout.h"

namespace jute::jit {
namespace {

/// A value is left for a later wave to compute only if that keeps at most this many large sources in memory. A source
/// is large if it has at least half as many elements as the value.
constexpr int kMostPinnedSources = 2;

/// What is known of one recorded value.
struct Facts {
  /// The first wave whose Program could compute the value. For an opaque node, the first that can read its result.
  int wave = 0;
  /// The least and the greatest `wave` among its users. A kept value counts as read by the last wave.
  int first_reader = std::numeric_limits<int>::max(), last_reader = 0;
  bool is_opaque_operand = false;

  bool is_root = false;
  /// A reduction, scatter or heavy node, which must not run twice.
  bool is_costly = false;
  std::optional<int> inner_axis;

  /// The one wave that computes the value. Without one, each wave that reads the value computes it.
  std::optional<int> computed_in;
  /// The large values that stay in memory only because this one has yet to be computed.
  SmallVector<ValueId, kMostPinnedSources + 1> pinned;

  void read_in(int reader) {
    first_reader = std::min(first_reader, reader);
    last_reader = std::max(last_reader, reader);
  }
};

/// Fills in the waves of the values and of their readers. Returns the number of the last wave.
int number_waves(const Program& program, std::vector<Facts>& facts) {
  int last_wave = 0, last_effect = 0;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    const bool is_opaque = value.kind() == Kind::opaque;
    int wave = 0;
    for (const ValueId operand : value.operands) wave = std::max(wave, facts[operand].wave);
    if (value.operation.has_effects) wave = last_effect = std::max(wave, last_effect);
    for (const ValueId operand : value.operands) {
      facts[operand].read_in(wave);
      facts[operand].is_opaque_operand |= is_opaque;
    }
    facts[id].wave = is_opaque ? wave + 1 : wave;
    last_wave = std::max(last_wave, facts[id].wave);
  }
  for (ValueId id = 0; id < program.size(); ++id) {
    if (program[id].kept) facts[id].read_in(last_wave);
  }
  return last_wave;
}

/// Carries the roots and layouts of the simplified Program over to the recorded values.
void note_roots(const Simplified& simplified, const Policy& policy, std::vector<Facts>& facts) {
  const Program& program = simplified.program;
  const Layouts layouts(program);
  const Roots roots = choose_roots(program, layouts, policy.fuse, find_expanded(program));
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    Facts& recorded = facts[simplified.origin[id]];
    recorded.is_root |= roots.has(id) && !value.is_private_base;
    recorded.is_costly |=
        is_heavy(value.kind()) || value.kind() == Kind::reindex_reduce || is_reduction(program, value);
    // Of the values that one recorded value became, the last is equal to it.
    recorded.inner_axis = layouts.is_row_major(id) ? std::nullopt : std::optional(layouts.inner_axis(id));
  }
}

/// Fills in `computed_in`. Costly work, and a value that would pin too much, is done as early as possible. An opaque
/// node's operand and any other root go to their `first_reader`, but a root that only one later wave reads is left to
/// that wave.
void assign_waves(const Program& program, std::vector<Facts>& facts) {
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    Facts& own = facts[id];
    for (const ValueId operand : value.operands) {
      for (const ValueId source : facts[operand].pinned) {
        const bool is_new = std::ranges::count(own.pinned, source) == 0;
        const bool is_large = 2 * program[source].shape.numel() >= value.shape.numel();
        if (is_new && is_large && own.pinned.size() <= kMostPinnedSources) own.pinned.push_back(source);
      }
    }
    const bool pins_too_much = own.last_reader > own.wave && own.pinned.size() > kMostPinnedSources;
    const bool has_one_later_reader = own.first_reader > own.wave && own.first_reader == own.last_reader;
    if (value.kind() == Kind::opaque) {
      own.computed_in = own.wave - 1;
    } else if (value.kind() == Kind::buffer || own.is_costly || pins_too_much) {
      own.computed_in = own.wave;
    } else if (own.is_opaque_operand || (own.is_root && !has_one_later_reader)) {
      own.computed_in = own.first_reader;
    } else {
      continue;
    }
    own.pinned.clear();
    if (!value.kept) own.pinned.push_back(id);
  }
}

}  // namespace

std::vector<Wave> cut_into_waves(const Program& recorded, const Simplified& simplified, const Policy& policy) {
  std::vector<Facts> facts(recorded.size());
  const int last_wave = number_waves(recorded, facts);
  note_roots(simplified, policy, facts);
  assign_waves(recorded, facts);

  // The last wave that needs each value, directly or through values that are computed late.
  std::vector<int> needed_until(recorded.size());
  for (ValueId id = recorded.size() - 1; id >= 0; --id) {
    if (recorded[id].kept) needed_until[id] = last_wave;
    const int reader = facts[id].computed_in.value_or(needed_until[id]);
    for (const ValueId operand : recorded[id].operands) needed_until[operand] = std::max(needed_until[operand], reader);
  }

  std::vector<Wave> waves(last_wave + 1);
  for (ValueId id = 0; id < recorded.size(); ++id) {
    const Facts& own = facts[id];
    if (recorded[id].kind() == Kind::buffer) continue;
    if (recorded[id].kind() == Kind::opaque) {
      waves[own.wave - 1].opaque.push_back(id);
    } else if (own.computed_in && (own.is_opaque_operand || needed_until[id] > *own.computed_in)) {
      waves[*own.computed_in].results.push_back({id, own.inner_axis});
    } else if (recorded[id].kept) {
      waves.back().results.push_back({id});
    }
  }
  return waves;
}

}  // namespace jute::jit
