/// The first pass: removes empty and dead values, and turns scatters into gathers where it can.
#pragma once

#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

struct Simplified {
  Program program;
  /// For each value, the id in the recorded Program of the value that it equals or helps to compute.
  std::vector<ValueId> origin;
};

/// The rewrites that suit only some targets. Policy describes the fields of these names.
struct SimplifyOptions {
  bool widens_crowded_scatters, gathers_strided_windows;
};

/// Rewrites `program` so that later passes meet fewer cases. Afterwards no value reads an empty one, every value is
/// needed, and a scatter's base has the scatter's shape and can be stored.
///
/// A reindex_reduce into a constant whose map can be inverted becomes a gather, with a reduce if several elements meet.
/// The gradient of a slice, transpose, pad or broadcast is such a scatter, and a gather fuses where a scatter cannot.
[[nodiscard]] Simplified simplify(const Program& program, SimplifyOptions options);

/// Removes the values that no kept value needs.
[[nodiscard]] Simplified without_dead_values(Simplified simplified);

}  // namespace jute::jit
