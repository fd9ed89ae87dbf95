/// How a kernel is called. Kernels and the runtime both compile this file, so it includes nothing.
#pragma once

namespace jute::abi {

using Int = __INT64_TYPE__;

/// One argument: an address, a size, or a scalar in its low bytes.
using Word = __INT64_TYPE__;

/// The share of a kernel's work that one call does. Tiles are cut by shape alone, and never by thread count
/// where that would change the order of a sum.
struct Tile {
  Int row_begin, row_end;
  Int column_begin, column_end;
  /// The tile's place in the grid. A split reduction files its partial result under one of them.
  Int row_part, column_part;
};

/// `scratch` belongs to the calling thread, is aligned to 64 bytes, and keeps nothing between calls.
using Kernel = void (*)(const Word* arguments, const Tile& tile, char* scratch);

/// Where a checked_index node reports. It starts zeroed; any one of the bad indices may win.
struct Fault {
  Int raised, index, size;
};

// See compensated.h.
constexpr Int kTermsPerSample = 128;
constexpr Int kSamplesInCrowdedCell = 6;
constexpr Int kSurveyHeadBytes = 64;
constexpr Int kCellsPerErrorPage = 1024;

}  // namespace jute::abi
