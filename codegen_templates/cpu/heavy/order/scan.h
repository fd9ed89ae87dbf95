/// Running sums, products and extremes along the middle axis of a dense [outer, length, inner].
#pragma once

#include "codegen_templates/cpu/arithmetic.h"
#include "codegen_templates/cpu/heavy/order/order_params.h"
#include "codegen_templates/cpu/heavy/task.h"
#include "codegen_templates/cpu/memory.h"
#include "codegen_templates/cpu/reduce.h"
#include "codegen_templates/cpu/transpose.h"

namespace jute::kernel {

/// Elements are stored as T and accumulated as `Wide`. `kCombine` combines two vectors.
template <class T, class Wide, auto kCombine>
struct Scan {
  using V = Vector<Wide>;

  const T* source;
  T* result;
  Wide* totals;
  abi::ScanParams params;

  JUTE_INLINE static V widened(Vector<T> v) { return __builtin_convertvector(v, V); }
  JUTE_INLINE static Vector<T> narrowed(V v) { return __builtin_convertvector(v, Vector<T>); }

  /// Loads the first `count` elements at `p`, and fills the other lanes with `identity`.
  JUTE_INLINE static V load_first(const T* p, Int count, V identity) {
    if (count >= kLanes) return widened(load(p));
    const Bool live = first_lanes(count);
    return select(live, widened(load(p, live)), identity);
  }

  /// Returns the inclusive scan of the lanes of `v`.
  template <int kDistance = 1>
  JUTE_INLINE static V scan_lanes(V v, V identity) {
    v = kCombine(shuffle<[](int lane) { return lane < kDistance ? lane : kLanes + lane - kDistance; }>(identity, v), v);
    if constexpr (2 * kDistance < kLanes) v = scan_lanes<2 * kDistance>(v, identity);
    return v;
  }

  /// Scans one part of a row that has no inner axis. Lanes run along the row.
  JUTE_INLINE void run_row(Int outer, Range part, V identity) const {
    const T* from = source + (outer * params.length.extent);
    Wide* row_totals = totals + (outer * params.length.parts);
    V carry = identity;
    if (params.finds_totals != 0) {
      for (Int i = part.begin; i < part.end; i += kLanes) {
        carry = kCombine(carry, load_first(from + i, part.end - i, identity));
      }
      row_totals[part.part] = reduce_lanes(carry, kCombine)[0];
      return;
    }
    T* to = result + (outer * params.length.extent);
    for (Int earlier = 0; earlier < part.part; ++earlier) carry = kCombine(carry, V(row_totals[earlier]));
    for (Int i = part.begin; i < part.end; i += kLanes) {
      const V lanes = scan_lanes(load_first(from + i, part.end - i, identity), identity);
      store_first(to + i, narrowed(kCombine(carry, lanes)), part.end - i);
      carry = kCombine(carry, V(lanes[kLanes - 1]));
    }
  }

  /// Scans one part of several columns. Lanes run along the inner axis, and `running` holds a total for each column.
  JUTE_INLINE void run_columns(Int outer, Range part, Range columns, V identity, Wide* running) const {
    const Int inner = params.inner.extent, width = columns.size();
    const bool finds_totals = params.finds_totals != 0;
    Wide* first_totals = totals + (outer * params.length.parts * inner) + columns.begin;
    for (Int i = 0; i < width; i += kLanes) {
      V carry = identity;
      for (Int earlier = 0; !finds_totals && earlier < part.part; ++earlier) {
        carry = kCombine(carry, load(first_totals + (earlier * inner) + i, first_lanes(width - i)));
      }
      store(running + i, carry);
    }
    // A total stays in a register for a block of steps, which is as long as the L1 cache allows.
    const Int block = max(512 / inner, 1);
    for (Int first = part.begin; first < part.end; first += block) {
      const Int start = (((outer * params.length.extent) + first) * inner) + columns.begin;
      const Int end = start + (min(block, part.end - first) * inner);
      for (Int i = 0; i < width; i += kLanes) {
        V carry = load(running + i);
        for (Int at = start + i; at < end; at += inner) {
          carry = kCombine(carry, load_first(source + at, width - i, identity));
          if (!finds_totals) store_first(result + at, narrowed(carry), width - i);
        }
        store(running + i, carry);
      }
    }
    if (finds_totals) __builtin_memcpy(first_totals + (part.part * inner), running, width * sizeof(Wide));
  }

  /// Scans rows that are too short to fill vectors. They are dealt out to the lanes by a transpose, a run of rows each.
  JUTE_INLINE void run_short_rows(Range rows, V identity, T* tile) const {
    constexpr Int kRuns = abi::kScanRuns;
    const Int step = params.inner.extent * kRuns, row_size = params.length.extent * params.inner.extent;
    for (Int row = rows.begin; row < rows.end;) {
      const Int runs = min(rows.end - row, kRuns), rows_in_run = (rows.end - row) / runs, size = rows_in_run * row_size;
      transpose_tile(tile, kRuns, source + (row * row_size), size, size, runs);
      for (T* first = tile; first < tile + (size * kRuns); first += row_size * kRuns) {
        for (Int i = 0; i < step; i += kLanes) {
          V carry = identity;
          for (T* p = first + i; p < first + (row_size * kRuns); p += step) {
            prefetch(source + (rows.end * row_size) + (p - tile));
            prefetch(result + (rows.end * row_size) + (p - tile));
            carry = kCombine(carry, widened(load(p)));
            store(p, narrowed(carry));
          }
        }
      }
      transpose_tile(result + (row * row_size), size, tile, kRuns, runs, size);
      row += runs * rows_in_run;
    }
  }

  JUTE_INLINE void run(Int task, char* scratch) const {
    const Range columns = take_part(task, params.inner);
    const Range part = take_part(task, params.length);
    const V identity = widened(from_word<Vector<T>>(params.identity));
    if (params.outer.size > 1) {
      run_short_rows(part_of(params.outer, task), identity, reinterpret_cast<T*>(scratch));
    } else if (params.inner.extent == 1) {
      run_row(task, part, identity);
    } else {
      run_columns(task, part, columns, identity, reinterpret_cast<Wide*>(scratch));
    }
  }
};

}  // namespace jute::kernel
