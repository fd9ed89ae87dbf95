/// Running sums, products and extremes along the middle axis of a dense [outer, length, inner].
#pragma once

#include "codegen_templates/cuda/heavy/task.cuh"

namespace jute::kernel::heavy {

/// Elements are stored as T and combined as `Wide`.
template <class T, class Wide, class Combine>
struct Scan {
  /// How many loads a thread has in flight at a time.
  static constexpr int kAhead = 4;

  const T* source;
  T* result;
  Wide* totals;
  ScanParams params;

  /// Replaces each lane's `value` with the inclusive scan over the warp, and returns the warp's total.
  static JUTE_INLINE Wide scan_warp(Wide& value) {
    Wide total = value;
#pragma unroll
    for (int distance = 1; distance < kWarp; distance *= 2) {
      const Wide other = shuffle_xor(total, distance);
      if ((lane() & distance) != 0) value = Combine{}(other, value);
      total = Combine{}(other, total);
    }
    return total;
  }

  /// Scans one part of a row. `from` may equal `to`, because each element is read by the thread that writes it.
  template <class Stored>
  JUTE_INLINE void scan_part(const Stored* from, Stored* to) const {
    const bool by_warps = params.by_warps != 0;
    Int task = by_warps ? warp_task() : thread_task();
    const Int own_total = task, inner = params.inner.size;
    const Int column = take_digit(task, params.inner);
    const Range part = take_part(task, params.length);
    if (task >= params.outer) return;

    const Wide identity = bit_cast<T>(params.identity);
    const Int start = (task * params.length.extent * inner) + column;
    const int width = by_warps ? kWarp : 1, own = by_warps ? lane() : 0;
    Wide carry = part.part > 0 && params.finds_totals == 0 ? totals[own_total - inner] : identity;
#pragma unroll 1
    for (Int first = part.begin; first < part.end; first += kAhead * width) {
      Wide values[kAhead];
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        const Int step = first + (i * width) + own;
        values[i] = step < part.end ? Wide(from[start + (step * inner)]) : identity;
      }
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        const Int step = first + (i * width) + own;
        const Wide total = by_warps ? scan_warp(values[i]) : values[i];
        if (step < part.end && params.finds_totals == 0)
          to[start + (step * inner)] = Stored(Combine{}(carry, values[i]));
        carry = Combine{}(carry, total);
      }
    }
    if (params.finds_totals != 0 && own == 0) totals[own_total] = carry;
  }

  JUTE_INLINE void run() const {
    if (params.scans_totals != 0) {
      scan_part<Wide>(totals, totals);
    } else {
      scan_part<T>(source, result);
    }
  }
};

}  // namespace jute::kernel::heavy
