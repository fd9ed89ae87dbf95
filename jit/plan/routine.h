/// A Program with named inputs and outputs, which can run with no graph.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

struct Routine {
  static constexpr ValueId kUnused = -1;

  /// It has no opaque node.
  Program program;
  std::vector<std::int64_t> arguments;
  /// The buffer of each input, or kUnused. Every buffer is an input. One that is not kept may be overwritten.
  std::vector<ValueId> inputs;
  /// Each is kept, and may be an input.
  std::vector<ValueId> outputs;
  /// The positions of the arguments that are the random seed, and of those that count draws from the start of the call.
  std::vector<int> seeds, draw_numbers;
  int draws = 0;
  /// What to call each checked index in an error.
  std::map<ValueId, std::string> checks;
};

/// Returns the part of `routine` that checks its indices. It has the same inputs, and overwrites none.
Routine checks_of(const Routine& routine);

/// Adds a last output of one bool, which says whether every checked index is in range.
void add_verdict(Routine& routine);

/// Whether a bad index could spoil an input that the Routine overwrites, so that its checks must run beforehand.
bool needs_checks_first(const Routine& routine);

/// Whether the checks need no heavy node, so that running them twice costs little.
bool has_cheap_checks(const Routine& routine);

}  // namespace jute::jit
