/// Stable sorts that return the indices of a row's first keys. Each key is mapped to an unsigned rank, and ranks are
/// sorted in ascending order.
#pragma once

#include "codegen_templates/cuda/heavy/task.cuh"

namespace jute::kernel::heavy {

template <class Rank>
struct alignas(2 * sizeof(Rank)) Entry {
  Rank rank;
  u32 index;

  /// The index breaks ties, which makes any sort of a row's entries stable.
  JUTE_INLINE bool precedes(const Entry& other) const {
    return rank < other.rank || (rank == other.rank && index < other.index);
  }
};

/// Keys are read as the integer type `Bits`. `kInfinity` is the bit pattern of infinity for float keys, and 0 for
/// integers.
template <class Bits, u64 kInfinity>
struct Sort {
  using Rank = Unsigned<Bits>;
  using Item = Entry<Rank>;

  const Bits* keys;
  i32* result;
  const Item* read_runs;
  Item* written_runs;
  SortParams params;

  JUTE_INLINE Rank rank_of(Bits bits) const {
    constexpr Rank kSign = Rank{1} << ((8 * sizeof(Bits)) - 1);
    Rank rank = bits;
    if constexpr (kInfinity != 0) {
      // Both zeros get one rank, and so does every NaN.
      const Rank size = rank & (kSign - 1);
      rank = size > kInfinity ? Rank(kSign + kInfinity + 1) : (rank == size ? kSign + size : kSign - size);
    } else if constexpr (kIsSigned<Bits>) {
      rank += kSign;
    }
    return params.descending != 0 ? ~rank : rank;
  }

  /// One compare-and-swap step. In each group of 2^group_bits entries, it orders the 2^pair_bits pairs that `pair_at`
  /// names.
  template <class PairAt>
  static JUTE_INLINE void order_pairs(Item* entries, int size, int group_bits, int pair_bits, PairAt pair_at) {
#pragma unroll 1
    for (int pair = threadIdx.x; pair < (size >> group_bits) << pair_bits; pair += kThreads) {
      Item* group = entries + ((pair >> pair_bits) << group_bits);
      int low = 0, high = 0;
      pair_at(pair & ((1 << pair_bits) - 1), low, high);
      const Item a = group[low], b = group[high];
      if (b.precedes(a)) {
        group[low] = b;
        group[high] = a;
      }
    }
    __syncthreads();
  }

  /// Sorts as many parts as a block holds, with a bitonic network. Once sorted groups are longer than `count`, each
  /// merge keeps only their first entries, so a small top-k takes linear work.
  JUTE_INLINE void sort_parts() const {
    Item* const entries = reinterpret_cast<Item*>(shared_memory());
    const int part_bits = int(params.part_bits), kept_bits = int(params.kept_bits), in_part = (1 << part_bits) - 1;
    const Int first_part = Int{blockIdx.x} * (kSortedByBlock >> part_bits);
    const int size =
        int(minimum<Int>(((params.rows * params.length.parts.size) - first_part) << part_bits, kSortedByBlock));
    for (int i = threadIdx.x; i < size; i += kThreads) {
      Int row = first_part + (i >> part_bits);
      const Range part = take_part(row, params.length);
      const Int index = part.begin + (i & in_part);
      entries[i] =
          index < part.end ? Item{rank_of(keys[(row * params.row_stride) + index]), u32(index)} : Item{~Rank{0}, ~0U};
    }
    __syncthreads();

#pragma unroll 1
    for (int bits = 1; bits <= part_bits; ++bits) {
      const int front_bits = minimum(bits - 1, kept_bits);
      order_pairs(entries, size, bits, front_bits, [&](int pair, int& low, int& high) {
        low = pair;
        high = (1 << (bits - 1)) + (1 << front_bits) - 1 - pair;
      });
#pragma unroll 1
      for (int distance = (1 << front_bits) / 2; distance > 0; distance /= 2) {
        order_pairs(entries, size, bits, minimum(bits, kept_bits) - 1, [&](int pair, int& low, int& high) {
          low = (2 * pair) - (pair & (distance - 1));
          high = low + distance;
        });
      }
    }

    const Int run_stride = minimum(params.length.size, params.count);
    for (int i = threadIdx.x; i < size; i += kThreads) {
      if ((i & in_part) >= run_stride) continue;
      emit(((first_part + (i >> part_bits)) * run_stride) + (i & in_part), entries[i]);
    }
  }

  JUTE_INLINE void emit(Int index, const Item& entry) const {
    if (params.is_last != 0) {
      result[index] = i32(entry.index);
    } else {
      written_runs[index] = entry;
    }
  }

  JUTE_INLINE Int size_of_run(Int run) const {
    return maximum<Int>(
        minimum(minimum(params.run_length, params.length.extent - (run * params.run_length)), params.count), 0);
  }

  /// Writes one piece of the merge of a pair of runs.
  JUTE_INLINE void merge_piece() const {
    Int row = thread_task();
    const Range piece = take_part(row, params.pieces);
    const Int pair = take_digit(row, params.pairs);
    const Int left_size = size_of_run(2 * pair), right_size = size_of_run((2 * pair) + 1);
    const Int end = minimum(piece.end, left_size + right_size);
    if (row >= params.rows || piece.begin >= end) return;
    const Int run_stride = minimum(params.run_length, params.count);
    const Item* left = read_runs + (((row * params.runs) + (2 * pair)) * run_stride);
    const Item* right = left + run_stride;

    // A binary search finds how many entries of the left run come before the piece.
    Int i = maximum<Int>(piece.begin - right_size, 0);
    for (Int high = minimum(piece.begin, left_size); i < high;) {
      const Int middle = (i + high) / 2;
      if (left[middle].rank <= right[piece.begin - 1 - middle].rank) {
        i = middle + 1;
      } else {
        high = middle;
      }
    }
    const Int start = ((row * params.pairs.size) + pair) * params.pieces.extent;
#pragma unroll 1
    for (Int k = piece.begin; k < end; ++k) {
      const Int j = k - i;
      const bool takes_left = j == right_size || (i < left_size && left[i].rank <= right[j].rank);
      emit(start + k, takes_left ? left[i++] : right[j]);
    }
  }

  JUTE_INLINE void run() const {
    if (params.runs == 0) {
      sort_parts();
    } else {
      merge_piece();
    }
  }
};

/// Sorts bools by compaction: it lists the indices of one value, and then those of the other.
struct Partition {
  const u8* keys;
  i32* result;
  i32* tallies;
  PartitionParams params;

  JUTE_INLINE void run() const {
    const Int task = warp_task();
    Int row = task;
    const Range part = take_part(row, params.length);
    if (row >= params.rows) return;
    const bool lists = params.finds_tallies == 0;
    // These count the keys that sort first: those before the warp's current keys, and those of the whole row.
    Int before = lists && part.part > 0 ? tallies[task - 1] : 0;
    const Int all = lists ? tallies[((row + 1) * params.length.parts.size) - 1] : 0;
#pragma unroll 4
    for (Int first = part.begin; first < part.end; first += kWarp) {
      const Int index = first + lane();
      const bool comes_first =
          index < part.end && (keys[(row * params.row_stride) + index] != 0) == (params.descending != 0);
      const u32 votes = __ballot_sync(~0U, comes_first);
      const Int earlier = before + __popc(votes & ((1U << lane()) - 1));
      const Int target = comes_first ? earlier : all + index - earlier;
      if (lists && index < part.end && target < params.count) result[(row * params.count) + target] = i32(index);
      before += __popc(votes);
    }
    if (!lists && lane() == 0) tallies[task] = i32(before);
  }
};

}  // namespace jute::kernel::heavy
