/// Stable sorts that return the indices of a row's first keys. Each key is mapped to an unsigned rank, and ranks are
/// sorted in ascending order.
#pragma once

#include "codegen_templates/cpu/heavy/order/order_params.h"
#include "codegen_templates/cpu/heavy/task.h"
#include "codegen_templates/cpu/memory.h"

namespace jute::kernel {

template <class Rank>
struct [[gnu::packed, gnu::aligned(4)]] Entry {
  Rank rank;
  i32 index;
};

/// Up to this many entries are sorted by counting the entries that precede each one. For so few, that beats any method
/// that branches.
constexpr Int kMostCounted = 64 + (10 * kLanes);

template <class Rank>
JUTE_INLINE void sort_by_counting(const Entry<Rank>* from, Entry<Rank>* to, Int size) {
  Rank ranks[kMostCounted];
  for (Int i = 0; i < size; ++i) ranks[i] = from[i].rank;
  for (Int first = 0; first < size; first += kLanes) {
    const Int end = min(first + kLanes, size);
    const Vector<Rank> own = load(ranks + first, first_lanes(size - first));
    I32 before{};
    for (Int i = 0; i < first; ++i) before -= mask(ranks[i] <= own);
    for (Int i = first; i < end; ++i) {
      before -= select(first_lanes(i - first + 1), mask(ranks[i] < own), mask(ranks[i] <= own));
    }
    for (Int i = end; i < size; ++i) before -= mask(ranks[i] < own);
    i32 targets[kLanes];
    store(targets, before);
    for (Int i = first; i < end; ++i) to[targets[i - first]] = from[i];
  }
}

/// Sorts `entries` with `spare` as a second buffer, and returns whichever of the two holds the result. It is a radix
/// sort from the lowest byte up, which skips bytes that all ranks share.
template <class Rank>
[[gnu::noinline]] Entry<Rank>* sort_entries(Entry<Rank>* entries, Entry<Rank>* spare, Int size) {
  if (size <= kMostCounted) {
    sort_by_counting(entries, spare, size);
    return spare;
  }
  constexpr int kBytes = sizeof(Rank);
  u32 tallies[kBytes][256] = {};
  Rank varying = 0;
  for (Int i = 0; i < size; ++i) varying |= entries[i].rank ^ entries[0].rank;
  for (Int i = 0; i < size; ++i) {
    const Rank rank = entries[i].rank;
#pragma unroll
    for (int byte = 0; byte < kBytes; ++byte) {
      if (static_cast<u8>(varying >> (8 * byte)) != 0) ++tallies[byte][static_cast<u8>(rank >> (8 * byte))];
    }
  }
  for (int byte = 0; byte < kBytes; ++byte) {
    if (static_cast<u8>(varying >> (8 * byte)) == 0) continue;
    u32* next = tallies[byte];
    for (u32 digit = 0, start = 0; digit < 256; ++digit) {
      const u32 tally = next[digit];
      next[digit] = start;
      start += tally;
    }
    for (Int i = 0; i < size; ++i) {
      const Entry<Rank> entry = entries[i];
      spare[next[static_cast<u8>(entry.rank >> (8 * byte))]++] = entry;
    }
    Entry<Rank>* const sorted = spare;
    spare = entries;
    entries = sorted;
  }
  return entries;
}

/// Keys are read as the integer type `Bits`. `kInfinity` is the bit pattern of infinity for float keys, and 0 for
/// integers.
template <class Bits, class Rank, Rank kInfinity>
struct Sort {
  using Ranks = Vector<Rank>;
  using Item = Entry<Rank>;

  const Bits* keys;
  i32* result;
  const Item* read_runs;
  Item* written_runs;
  abi::SortParams params;

  JUTE_INLINE Ranks ranks_of(Vector<Bits> bits) const {
    constexpr Rank kSign = Rank{1} << ((8 * sizeof(Bits)) - 1);
    Ranks ranks = __builtin_convertvector(bits, Ranks);
    if constexpr (kInfinity != 0) {
      // Both zeros get one rank, and so does every NaN.
      const Ranks size = ranks & (kSign - 1);
      ranks = size > kInfinity ? Ranks(kSign + kInfinity + 1) : (ranks == size ? kSign + size : kSign - size);
    } else if constexpr (__is_signed(Bits)) {
      ranks += kSign;
    }
    return ranks ^ static_cast<Rank>(-params.descending);
  }

  /// Sorts one part of a row. It collects candidates, and whenever the buffer is full it keeps only the first `count`.
  /// The last of these is a threshold that later keys must beat, so a small top-k reads most keys once and drops them.
  JUTE_INLINE void sort_part(Int row, Range part, Item* scratch) const {
    const Bits* from = keys + (row * params.row_stride);
    Item* held = scratch;
    Item* spare = scratch + params.capacity + kLanes;
    Int size = 0;
    Ranks threshold{};
    Bool all_pass = Bool(-1);
    for (Int i = part.begin; i < part.end; i += kLanes) {
      const bool is_last = part.end - i <= kLanes;
      const Bool live = is_last ? first_lanes(part.end - i) : Bool(-1);
      const Ranks ranks = ranks_of(is_last ? load(from + i, live) : load(from + i));
      u32 passed = lane_bits((mask(ranks < threshold) | all_pass) & live);
      if (passed == 0 && !is_last) continue;
      Rank lanes[kLanes];
      store(lanes, ranks);
      for (; passed != 0; passed &= passed - 1) {
        const int lane = __builtin_ctz(passed);
        held[size++] = {lanes[lane], static_cast<i32>(i + lane)};
      }
      if (size < params.capacity && !is_last) continue;
      if (Item* sorted = sort_entries(held, spare, size); sorted != held) {
        spare = held;
        held = sorted;
      }
      size = min(size, params.count);
      threshold = Ranks(held[size - 1].rank);
      all_pass = Bool{};
    }
    if (params.is_last != 0) {
      i32* to = result + (row * params.count);
      for (Int i = 0; i < size; ++i) to[i] = held[i].index;
    } else {
      const Int start = ((row * params.length.parts) + part.part) * min(params.length.size, params.count);
      __builtin_memcpy(written_runs + start, held, size * sizeof(Item));
    }
  }

  JUTE_INLINE Int size_of_run(Int run) const {
    return max(min(min(params.run_length, params.length.extent - (run * params.run_length)), params.count), 0);
  }

  /// Writes one piece of the merge of a pair of runs.
  JUTE_INLINE void merge_piece(Int row, Int pair, Range piece) const {
    const Int run_stride = min(params.run_length, params.count);
    const Item* left = read_runs + (((row * params.runs) + (2 * pair)) * run_stride);
    const Item* right = left + run_stride;
    const Int left_size = size_of_run(2 * pair), right_size = size_of_run((2 * pair) + 1);
    const Int end = min(piece.end, left_size + right_size);
    if (piece.begin >= end) return;

    // A binary search finds how many entries of the left run come before the piece.
    Int i = max(piece.begin - right_size, 0);
    for (Int high = min(piece.begin, left_size); i < high;) {
      const Int middle = (i + high) / 2;
      if (left[middle].rank <= right[piece.begin - 1 - middle].rank) {
        i = middle + 1;
      } else {
        high = middle;
      }
    }
    const Int start = ((row * ((params.runs + 1) / 2)) + pair) * params.pieces.extent;
    for (Int k = piece.begin; k < end; ++k) {
      const Int j = k - i;
      const bool both_remain = i < left_size && j < right_size;
      const bool takes_left = both_remain ? left[i].rank <= right[j].rank : i < left_size;
      const Item entry = left[__builtin_unpredictable(takes_left) ? i : run_stride + j];
      i += static_cast<Int>(takes_left);
      if (params.is_last != 0) {
        result[start + k] = entry.index;
      } else {
        written_runs[start + k] = entry;
      }
    }
  }

  JUTE_INLINE void run(Int task, char* scratch) const {
    if (params.runs == 0) {
      const Range part = take_part(task, params.length);
      sort_part(task, part, reinterpret_cast<Item*>(scratch));
    } else {
      const Range piece = take_part(task, params.pieces);
      const Int pair = take_digit(task, (params.runs + 1) / 2);
      merge_piece(task, pair, piece);
    }
  }
};

/// Sorts bools by compaction: it lists the indices of one value, and then those of the other.
struct Partition {
  static constexpr int kWordBits = 64;

  const u8* keys;
  i32* result;
  Int* tallies;
  abi::PartitionParams params;

  /// Returns a word whose bit i is set if key i equals `wanted`. `size` keys remain at `from`.
  JUTE_INLINE static u64 matches(const u8* from, Int size, bool wanted) {
    if (size >= kWordBits) {
      const auto truths = __builtin_convertvector(read<Vector<u8, kWordBits>>(from) != 0, Vector<bool, kWordBits>);
      return wanted ? bit_cast<u64>(truths) : ~bit_cast<u64>(truths);
    }
    u64 bits = 0;
    for (Int i = 0; i < size; ++i) bits |= static_cast<u64>((from[i] != 0) == wanted) << i;
    return bits;
  }

  /// Writes the indices of the keys in `part` that equal `wanted` to the result, from position `next` on.
  JUTE_INLINE void list(Int row, Range part, bool wanted, Int next) const {
    const u8* from = keys + (row * params.row_stride);
    const Int count = params.count;
    i32* to = result + (row * count);
    for (Int i = part.begin; i < part.end && next < count; i += kWordBits) {
      u64 bits = matches(from + i, part.end - i, wanted);
      for (const Int end = min(next + __builtin_popcountll(bits), count); next < end; bits &= bits - 1) {
        to[next++] = static_cast<i32>(i + __builtin_ctzll(bits));
      }
    }
  }

  JUTE_INLINE void run(Int task, char* /*scratch*/) const {
    const Range part = take_part(task, params.length);
    const bool first = params.descending != 0;
    Int* row_tallies = tallies + (task * params.length.parts);
    if (params.finds_tallies != 0) {
      Int tally = 0;
      for (Int i = part.begin; i < part.end; i += kWordBits) {
        tally += __builtin_popcountll(matches(keys + (task * params.row_stride) + i, part.end - i, first));
      }
      row_tallies[part.part] = tally;
      return;
    }
    Int before = 0, all = 0;
    for (Int other = 0; other < params.length.parts; ++other) {
      if (other == part.part) before = all;
      all += row_tallies[other];
    }
    list(task, part, first, before);
    list(task, part, !first, all + part.begin - before);
  }
};

}  // namespace jute::kernel
