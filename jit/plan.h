/// What the compiler makes of a Program: everything that the runtime needs to run it, again and again.
#pragma once

#include <cstdint>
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
    faults,     ///< The Plan's array of abi::Fault.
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

}  // namespace jute::jit
