#pragma once

#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

struct Simplified {
  Program program;
  /// For each of its values, the value of the first Program that it is, or is a part of.
  std::vector<ValueId> origin;
};

/// Leaves later passes fewer cases. Afterwards no value reads an empty one, every value is needed, and a scatter's base
/// has the scatter's shape and can be stored.
///
/// A reindex_reduce into a constant whose map can be inverted becomes a gather, with a reduce if several elements meet.
/// That is what the gradient of a slice, transpose, pad or broadcast is, and a gather fuses where a scatter cannot.
///
/// With `widens_crowded_scatters`, a float32 scatter that may add thousands of terms to one cell does so in float64.
[[nodiscard]] Simplified simplify(const Program& program, bool widens_crowded_scatters);

/// Without the values that no kept one needs.
[[nodiscard]] Simplified without_dead_values(Simplified simplified);

}  // namespace jute::jit
