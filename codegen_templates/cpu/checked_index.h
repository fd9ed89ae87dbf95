/// The bounds check of an index that a kernel reads from data.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel {

/// Only the first thread to find a fault fills in the record, so that its index and its size belong together.
[[gnu::cold, gnu::noinline]] static void report_fault(Fault* fault, Int index, Int size) {
  if (__atomic_exchange_n(&fault->raised, 1, __ATOMIC_RELAXED) == 0) {
    fault->index = index;
    fault->size = size;
  }
}

/// Returns `index`, with a negative one counted from the end. An index that is still out of range becomes 0, and is
/// reported if its lane is live.
template <class T>
JUTE_INLINE Vector<T> checked_index(Vector<T> index, Vector<T> size, Bool live, Fault* faults, Int slot) {
  using Unsigned = Vector<__make_unsigned(T)>;
  const Vector<T> wrapped = index < Vector<T>{} ? index + size : index;
  const auto outside = bit_cast<Unsigned>(wrapped) >= bit_cast<Unsigned>(size);
  const Bool bad = mask(outside) & live;
  if (any(bad)) [[unlikely]] {
    const int lane = __builtin_reduce_max(bad & lane_ids<I32>());
    report_fault(faults + slot, index[lane], size[lane]);
  }
  return outside ? Vector<T>{} : wrapped;
}

}  // namespace jute::kernel
