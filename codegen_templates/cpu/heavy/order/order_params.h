/// The plans of the kernels that follow the order of a row: scan and sort.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// Its addresses are source, result and the totals [outer, part of the length, inner]. Where the length is cut, a first
/// Call finds each part's total.
struct ScanParams {
  Int finds_totals;
  Cut length, inner;
  /// The bits of the element that changes no other.
  Word identity;
};

/// Its addresses are keys, result, and the sorted runs [row, run, room] that it reads and that it writes.
///
/// The first Call sorts each part of a row into a run. Each later one merges pairs of runs, and a task is one piece of
/// a merged run. The last writes the result instead.
struct SortParams {
  Int row_stride, count, descending;
  Cut length;
  /// How many candidates a part collects before it drops all but the first `count`.
  Int capacity;
  /// How many keys each run that is read stands for, and how many such runs a row has. 0 in the first Call.
  Int run_length, runs;
  Cut pieces;
  Int is_last;
};

/// A sort of bools. Its addresses are keys, result and the tallies [row, part], which a first Call finds.
struct PartitionParams {
  Int finds_tallies;
  Int row_stride, count, descending;
  Cut length;
};

}  // namespace jute::abi
