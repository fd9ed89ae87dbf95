/// How a CPU kernel is called. Kernels and the runtime both compile this file, so it includes no system header.
#pragma once

#include "codegen_templates/fault.h"

namespace jute::abi {

using Int = __INT64_TYPE__;

/// One argument: an address, a size, or a scalar in its low bytes.
using Word = __INT64_TYPE__;

/// The part of a kernel's grid that one call computes. Wherever the cut orders a sum it depends on shapes alone, never
/// on the number of threads.
struct Tile {
  Int row_begin, row_end;
  Int column_begin, column_end;
  /// The tile's position in the grid. A split reduction indexes its partial results by these.
  Int row_part, column_part;
};

/// A kernel's entry point. `scratch` belongs to the calling thread, is aligned to 64 bytes, and keeps nothing between
/// calls.
using Kernel = void (*)(const Word* arguments, const Tile& tile, char* scratch);

// The sizes that compensated.h and jit/cpu/compensation.cpp must agree on.
constexpr Int kTermsPerSample = 64;
constexpr Int kSamplesInCrowdedCell = 12;
constexpr Int kSurveyHeadBytes = 64;
constexpr Int kCellsPerErrorPage = 1024;

}  // namespace jute::abi
