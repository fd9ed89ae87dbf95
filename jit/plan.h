/// What the compiler makes of a Program: everything that the runtime needs to run it, again and again.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "jit/ir/program.h"

namespace jute::jit {

/// One word that a kernel is given: `constant`, plus the address that `base` names, plus multiples of the Program's
/// arguments. Plans fold sizes and offsets into such words, which keeps them out of the source.
struct Argument {
  enum class Base : std::uint8_t {
    none,
    value,      ///< The memory of value `id`.
    workspace,  ///< Memory that all Calls of one Step share, aligned to 64 bytes and not cleared.
    kernel,     ///< The entry point of the Step's epilogue, an abi::Kernel.
    streams,    ///< Nothing, but the planner makes the word 0 unless value `id` is best written past the caches.
    faults,     ///< The abi::Fault of the checked index `id`.
  };
  struct Multiple {
    int argument;
    std::int64_t factor;
  };

  std::int64_t constant = 0;
  Base base = Base::none;
  ValueId id = 0;
  std::vector<Multiple> multiples = {};
};

/// The part of `index` that is known at launch, its constant and its offsets, times `scale`.
Argument launch_part(const Index& index, std::int64_t scale);

/// Rows by columns, cut into tiles of one size, but for the last ones. The tiles run in any order on any thread.
/// A thread starts with a run of neighbours, in row-major order.
struct Grid {
  std::int64_t rows = 1, tile_rows = 1;
  std::int64_t columns = 1, tile_columns = 1;

  std::int64_t row_parts() const { return (rows + tile_rows - 1) / tile_rows; }
  std::int64_t column_parts() const { return (columns + tile_columns - 1) / tile_columns; }
  std::int64_t tiles() const { return row_parts() * column_parts(); }
};

/// A kernel, run once for each tile of a grid.
struct Call {
  std::string source;
  std::vector<Argument> arguments = {};
  Grid grid = {};
  std::int64_t scratch_bytes = 0;
  /// About how many vector instructions all tiles take together. Small Calls stay on the caller's thread.
  std::int64_t work = 0;
};

/// Combines the partial results of a reduction that was split over tiles, in a fixed order.
struct Fold {
  /// `parts` arrays of `count` elements, one after the other.
  Argument partials;
  Argument result;
  std::int64_t parts, count;
  Dtype dtype;
  Combine combine;
};

struct Copy {
  Argument from, to;
  std::int64_t bytes;
};

/// One launch: a fused kernel, several independent ones of one form, or a heavy node.
struct Step {
  /// First.
  std::optional<Copy> copy;
  std::vector<Call> calls;
  /// Whether each Call must end before the next starts.
  bool in_sequence = false;
  /// The source that Argument::Base::kernel stands for.
  std::string epilogue;
  /// Last.
  std::vector<Fold> folds;
  std::int64_t workspace_bytes = 0;

  void each_argument(const std::function<void(Argument&)>& visit);
};

/// A kept value's memory: new, or that of a buffer which nobody else can see.
struct Output {
  ValueId value;
  std::int64_t bytes;
  std::optional<ValueId> donor;
};

/// In a finished Plan, Argument::Base::value names only buffers and outputs. Every intermediate and every Step's
/// workspace lies in one arena, which Argument::Base::workspace then stands for.
struct Plan {
  std::vector<Step> steps;
  std::vector<Output> outputs;
  std::int64_t arena_bytes = 0;
};

}  // namespace jute::jit
