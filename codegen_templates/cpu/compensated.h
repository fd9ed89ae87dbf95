/// A scatter adds one term at a time, and a cell that gets millions would round most of each away. So once a cell has
/// far outgrown its terms, its rounding errors are carried into the next term, as in Kahan's summation.
#pragma once

#include "codegen_templates/cpu/arithmetic.h"
#include "codegen_templates/cpu/memory.h"

namespace jute::kernel {

/// An error for each cell. Most scatters need few of them, so each page is cleared at its first use.
class Compensation {
 public:
  /// `page_states` start as zeros. With null, there are too few terms to need any of this.
  JUTE_INLINE Compensation(const f32* cells, f32* errors, u8* page_states)
      : cells_(cells), errors_(errors), page_states_(page_states) {}

  /// Adds `terms` to `count` consecutive cells, at most a vector's.
  JUTE_INLINE void add(f32* cells, F32 terms, Int count) const {
    const Bool live = first_lanes(count);
    const F32 totals = load(cells, live);
    // A term can be small by chance, but most lanes' are so only in cells that have had many.
    const u32 nonzero = lane_bits(live & (terms != 0.0F));
    const u32 small = nonzero & lane_bits(abs(terms) * kOutgrownRow < abs(totals));
    if (2 * __builtin_popcount(small) <= __builtin_popcount(nonzero) || page_states_ == nullptr) {
      return store_first(cells, totals + terms, count);
    }
    errors_of(cells + min(count, kLanes) - 1);
    f32* const errors = errors_of(cells);
    F32 carried = load(errors, live);
    store_first(cells, sum_with(totals, terms, carried), count);
    store_first(errors, carried, count);
  }

  /// Adds each live lane of `terms` to a cell of its own choosing, in the order of the lanes.
  template <class Offsets>
  JUTE_INLINE void add_each(f32* first, Offsets offsets, F32 terms, Bool live) const {
    Element<Offsets> places[kLanes];
    f32 values[kLanes];
    write(places, offsets);
    write(values, terms);
    for (u32 bits = lane_bits(live); bits != 0; bits &= bits - 1) {
      const int lane = __builtin_ctz(bits);
      f32& cell = first[places[lane]];
      const f32 total = cell;
      const f32 term = values[lane];
      cell = total + term;
      // Counts are exact for long, and need no help.
      if (__builtin_fabsf(term) * kOutgrownCell < __builtin_fabsf(total) && cell - total != term &&
          page_states_ != nullptr) {
        cell = sum_with(total, term, *errors_of(&cell));
      }
    }
  }

 private:
  static constexpr f32 kOutgrownRow = 64;
  static constexpr f32 kOutgrownCell = 512;
  enum PageState : u8 { kUnused, kBeingCleared, kReady };

  template <class V>
  JUTE_INLINE static V sum_with(V total, V term, V& error) {
    const V corrected = term + error;
    const V sum = total + corrected;
    // An infinite sum has no error to carry.
    error = sum - sum == 0 ? corrected - (sum - total) : V{};
    return sum;
  }

  JUTE_INLINE f32* errors_of(const f32* cell) const {
    const Int place = cell - cells_;
    const auto page = static_cast<Int>(static_cast<u64>(place) / abi::kCellsPerErrorPage);
    if (__atomic_load_n(page_states_ + page, __ATOMIC_ACQUIRE) != kReady) [[unlikely]] {
      clear_page(errors_ + (page * abi::kCellsPerErrorPage), page_states_ + page);
    }
    return errors_ + place;
  }

  /// Threads own different cells, but may share a page.
  [[gnu::noinline]] static void clear_page(f32* errors, u8* state) {
    u8 expected = kUnused;
    if (__atomic_compare_exchange_n(state, &expected, kBeingCleared, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE)) {
      __builtin_memset(errors, 0, abi::kCellsPerErrorPage * sizeof(f32));
      __atomic_store_n(state, kReady, __ATOMIC_RELEASE);
    }
    while (__atomic_load_n(state, __ATOMIC_ACQUIRE) != kReady) {
    }
  }

  const f32* cells_;
  f32* errors_;
  u8* page_states_;
};

}  // namespace jute::kernel
