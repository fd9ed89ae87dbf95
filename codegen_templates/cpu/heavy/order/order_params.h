/// The arguments of the scan and sort kernels, which jit/cpu/heavy/order.cpp fills in.
#pragma once

#include "codegen_templates/cpu/heavy/sizes.h"

namespace jute::abi {

/// A task of several short rows scans this many runs of them side by side.
constexpr Int kScanRuns = 16;

/// The kernel's addresses are source, result and the totals [outer, part of the length, inner]. If the length is cut, a
/// first Call finds each part's total.
struct ScanParams {
  Int finds_totals;
  Cut outer, length, inner;
  /// The bits of the combining operation's identity.
  Word identity;
};

/// The kernel's addresses are keys, result, the sorted runs that it reads and those that it writes. Runs are laid out
/// as [row, run, entry]. The result is the indices of each row's first `count` keys.
///
/// The first Call sorts each part of a row into a run. Each later Call merges pairs of runs, and there a task is one
/// piece of a merged run. The last Call writes the result instead of runs.
struct SortParams {
  Int row_stride, count, descending;
  Cut length;
  /// How many candidates a part collects before it drops all but the first `count`.
  Int capacity;
  /// How many keys each input run was sorted from, and how many input runs a row has. Both are 0 in the first Call.
  Int run_length, runs;
  Cut pieces;
  Int is_last;
};

/// A sort of bools. The kernel's addresses are keys, result and the tallies [row, part]. A first Call finds the
/// tallies: how many keys of each part have the value that sorts first.
struct PartitionParams {
  Int finds_tallies;
  Int row_stride, count, descending;
  Cut length;
};

}  // namespace jute::abi
