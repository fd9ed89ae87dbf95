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

/// The waves from `first` to `last`. It starts empty.
struct WaveRange {
  int first = std::numeric_limits<int>::max(), last = 0;

  void include(const WaveRange& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
};

/// What is known of one recorded value.
struct Facts {
  /// The first wave whose Program could compute the value. For an opaque node, the first that can read its result.
  int wave = 0;
  /// Whether a user of the value belongs to a later wave. A kept value counts as used by the last wave.
  bool has_later_user = false;
  bool is_opaque_operand = false;
  bool is_root = false;
  std::optional<int> inner_axis;

  /// Whether the value is computed as early as it can be. That holds for a reduction, scatter or heavy node, which must
  /// not run twice, and for a value that would pin too much memory by waiting.
  bool is_early = false;
  /// The one wave that computes the value. Without one, each wave that needs the value computes it.
  std::optional<int> computed_in;
  /// The waves that need the value, directly or to compute others.
  WaveRange needed;
};

/// Fills in `wave` and what is known of each value's users. Returns the number of the last wave.
int number_waves(const Program& program, std::vector<Facts>& facts) {
  int last_wave = 0, last_effect = 0;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    const bool is_opaque = value.kind() == Kind::opaque;
    int wave = 0;
    for (const ValueId operand : value.operands) wave = std::max(wave, facts[operand].wave);
    if (value.operation.has_effects) wave = last_effect = std::max(wave, last_effect);
    for (const ValueId operand : value.operands) {
      facts[operand].has_later_user |= wave > facts[operand].wave;
      facts[operand].is_opaque_operand |= is_opaque;
    }
    facts[id].wave = is_opaque ? wave + 1 : wave;
    last_wave = std::max(last_wave, facts[id].wave);
  }
  for (ValueId id = 0; id < program.size(); ++id) {
    facts[id].has_later_user |= program[id].kept && last_wave > facts[id].wave;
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
    recorded.is_early |= is_heavy(value.kind()) || value.kind() == Kind::reindex_reduce || is_reduction(program, value);
    // Of the values that one recorded value became, the last is equal to it. An opaque node's operand is row-major even
    // if simplifying has dropped that node, which still runs.
    const bool is_row_major = layouts.is_row_major(id) || recorded.is_opaque_operand;
    recorded.inner_axis = is_row_major ? std::nullopt : std::optional(layouts.inner_axis(id));
  }
}

/// Fills in `needed` and `computed_in`, from the results backwards. A root that several waves need is computed by the
/// first of them.
void assign_waves(const Program& program, int last_wave, std::vector<Facts>& facts) {
  for (Facts& own : facts) own.needed = {};
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const Value& value = program[id];
    Facts& own = facts[id];
    if (value.kept) own.needed.include({last_wave, last_wave});
    if (value.kind() == Kind::opaque) {
      own.computed_in = own.wave - 1;
    } else if (own.is_early) {
      own.computed_in = own.wave;
    } else if (own.is_opaque_operand || (own.is_root && own.needed.first < own.needed.last)) {
      own.computed_in = own.needed.first;
    } else {
      own.computed_in.reset();
    }
    const WaveRange reading = own.computed_in ? WaveRange{*own.computed_in, *own.computed_in} : own.needed;
    for (const ValueId operand : value.operands) facts[operand].needed.include(reading);
  }
}

/// Sets `is_early` for each value that would keep more than kMostPinnedSources in memory by waiting for a later wave.
/// Otherwise a loop that sums the results of opaque nodes would hold all of them until its end.
void bound_pinned_memory(const Program& program, std::vector<Facts>& facts) {
  // For each value, the large sources that stay in memory until its users are computed.
  std::vector<SmallVector<ValueId, kMostPinnedSources + 1>> pinned(program.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    const Value& value = program[id];
    Facts& own = facts[id];
    for (const ValueId operand : value.operands) {
      for (const ValueId source : pinned[operand]) {
        const bool is_new = std::ranges::count(pinned[id], source) == 0;
        const bool is_large = 2 * program[source].shape.numel() >= value.shape.numel();
        if (is_new && is_large && pinned[id].size() <= kMostPinnedSources) pinned[id].push_back(source);
      }
    }
    own.is_early |= own.has_later_user && pinned[id].size() > kMostPinnedSources;
    const bool is_input = value.kind() == Kind::buffer || value.kind() == Kind::opaque;
    if (is_input || own.is_early || own.computed_in == own.wave) {
      pinned[id].clear();
      if (!value.kept) pinned[id].push_back(id);
    }
  }
}

}  // namespace

std::vector<Wave> cut_into_waves(const Program& recorded, const Simplified& simplified, const Policy& policy) {
  std::vector<Facts> facts(recorded.size());
  const int last_wave = number_waves(recorded, facts);
  note_roots(simplified, policy, facts);
  // What a value pins depends on which of its sources wait, and computing it early changes when those are needed.
  assign_waves(recorded, last_wave, facts);
  bound_pinned_memory(recorded, facts);
  assign_waves(recorded, last_wave, facts);

  std::vector<Wave> waves(last_wave + 1);
  for (ValueId id = 0; id < recorded.size(); ++id) {
    const Facts& own = facts[id];
    if (recorded[id].kind() == Kind::buffer) continue;
    if (recorded[id].kind() == Kind::opaque) {
      waves[own.wave - 1].opaque.push_back(id);
    } else if (own.computed_in && (own.is_opaque_operand || own.needed.last > *own.computed_in)) {
      waves[*own.computed_in].results.push_back({id, own.inner_axis});
    } else if (recorded[id].kept) {
      waves.back().results.push_back({id});
    }
  }
  return waves;
}

}  // namespace jute::jit
