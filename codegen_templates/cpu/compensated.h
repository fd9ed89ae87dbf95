/// Compensated summation for scatters that add.
///
/// A scatter adds one term at a time, so a cell of the target that gets millions of terms would round most of each
/// away. Once a cell is far larger than its terms, its rounding error is therefore carried into the next term, as in
/// Kahan's summation. Testing for that takes as long as adding, so a sample of the terms first tells whether any cell
/// is crowded: whether it gets that many.
#pragma once

#include "codegen_templates/cpu/arithmetic.h"
#include "codegen_templates/cpu/memory.h"

namespace jute::kernel {

/// Guards work that the first task to need it does while the others wait. Its memory must start zeroed.
class Once {
 public:
  JUTE_INLINE bool is_done() const { return __atomic_load_n(&state_, __ATOMIC_ACQUIRE) == kDone; }
  JUTE_INLINE bool claim() {
    u8 expected = kUnclaimed;
    return __atomic_compare_exchange_n(&state_, &expected, kClaimed, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
  }
  JUTE_INLINE void finish() { __atomic_store_n(&state_, kDone, __ATOMIC_RELEASE); }
  JUTE_INLINE void wait() const {
    while (!is_done()) {
    }
  }

 private:
  enum State : u8 { kUnclaimed, kClaimed, kDone };
  u8 state_;
};

/// Counts the sampled terms of each cell in a hash table, to find out whether any cell is crowded. Its memory must
/// start zeroed. The table follows the struct, on other cache lines than the one that waiting tasks poll.
struct alignas(64) Survey {
  /// Returns the term that a sample looks at: one from each run of kTermsPerSample, at a hashed position, so that
  /// periodic data cannot hide from it.
  JUTE_INLINE static Int term_of(Int sample) {
    return sample * abi::kTermsPerSample + hash(sample, abi::kTermsPerSample);
  }

  JUTE_INLINE void count(Int cell, Int part, Int buckets) {
    u8* const counts = reinterpret_cast<u8*>(this + 1);
    if (++counts[hash(cell + (part << 48), buckets)] == abi::kSamplesInCrowdedCell) has_crowded_cell = true;
  }

  /// Waits for `survey`, and returns whether it found a crowded cell. It is null if the terms are too few to crowd one.
  JUTE_INLINE static bool finds_crowding(const Survey* survey) {
    if (survey == nullptr) return false;
    survey->once.wait();
    return survey->has_crowded_cell;
  }

  /// Returns a hash of `key` below `range`, which is at most 2^32.
  JUTE_INLINE static Int hash(Int key, Int range) {
    u64 bits = static_cast<u64>(key) * 0x9E3779B97F4A7C15;
    bits = (bits ^ (bits >> 32)) * 0x9E3779B97F4A7C15;
    return static_cast<Int>(((bits >> 32) * range) >> 32);
  }

  Once once;
  bool has_crowded_cell;
};
static_assert(sizeof(Survey) == abi::kSurveyHeadBytes);

/// Keeps a rounding error for each cell. Most scatters need few of them, so each page of errors is cleared at its first
/// use.
class Compensation {
 public:
  /// `pages` must start zeroed.
  JUTE_INLINE Compensation(const f32* cells, f32* errors, Once* pages)
      : cells_(cells), errors_(errors), pages_(pages) {}

  /// Adds `terms` to the first `count` consecutive cells, or to a whole vector of them.
  JUTE_INLINE void add(f32* cells, F32 terms, Int count) const {
    const F32 totals = load_cells(cells, count);
    // One term can be small by chance. If most lanes' terms are small, their cells have had many terms.
    const u32 nonzero = lane_bits(first_lanes(count) & (terms != 0.0F));
    const u32 small = nonzero & lane_bits(abs(terms) * kOutgrownRow < abs(totals));
    if (2 * __builtin_popcount(small) <= __builtin_popcount(nonzero)) {
      return store_cells(cells, totals + terms, count);
    }
    errors_of(cells + min(count, kLanes) - 1);
    f32* const errors = errors_of(cells);
    F32 carried = load_cells(errors, count);
    store_cells(cells, sum_with(totals, terms, carried), count);
    store_cells(errors, carried, count);
  }

  /// Adds each live lane of `terms` to the cell at that lane's offset, in the order of the lanes.
  template <class Offsets>
  JUTE_INLINE void add_each(f32* first, Offsets offsets, F32 terms, Bool live) const {
    Element<Offsets> lane_offsets[kLanes];
    f32 values[kLanes];
    write(lane_offsets, offsets);
    write(values, terms);
    for (u32 bits = lane_bits(live); bits != 0; bits &= bits - 1) {
      const int lane = __builtin_ctz(bits);
      f32& cell = first[lane_offsets[lane]];
      const f32 total = cell;
      const f32 term = values[lane];
      cell = total + term;
      // An exact addition, as in counting, needs no compensation.
      if (__builtin_fabsf(term) * kOutgrownCell < __builtin_fabsf(total) && cell - total != term) {
        cell = sum_with(total, term, *errors_of(&cell));
      }
    }
  }

 private:
  /// A total is compensated once it is this many times its term: in `add`, and in `add_each`.
  static constexpr f32 kOutgrownRow = 64;
  static constexpr f32 kOutgrownCell = 512;

  /// One step of Kahan's summation. Returns the new total, and updates `error`.
  template <class V>
  JUTE_INLINE static V sum_with(V total, V term, V& error) {
    const V corrected = term + error;
    const V sum = total + corrected;
    // An infinite sum has no error to carry.
    error = sum - sum == 0 ? corrected - (sum - total) : V{};
    return sum;
  }

  /// Returns the address of a cell's error, and clears its page first if that is unused so far.
  JUTE_INLINE f32* errors_of(const f32* cell) const {
    const Int index = cell - cells_;
    const auto page = static_cast<Int>(static_cast<u64>(index) / abi::kCellsPerErrorPage);
    if (!pages_[page].is_done()) [[unlikely]] {
      clear_page(errors_ + (page * abi::kCellsPerErrorPage), pages_[page]);
    }
    return errors_ + index;
  }

  /// Threads own different cells, but may share a page.
  [[gnu::noinline]] static void clear_page(f32* errors, Once& page) {
    if (page.claim()) {
      __builtin_memset(errors, 0, abi::kCellsPerErrorPage * sizeof(f32));
      page.finish();
    }
    page.wait();
  }

  const f32* cells_;
  f32* errors_;
  Once* pages_;
};

}  // namespace jute::kernel
