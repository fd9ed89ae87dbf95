/// Transposes a tile from one strided array to another.
#pragma once

#include "codegen_templates/cpu/access.h"
#include "codegen_templates/cpu/shuffle.h"

namespace jute::kernel {

/// Transposes between 16 bytes of each of many rows, and a few vectors of kBytes. Only shuffles within 16 bytes are
/// cheap, so the loads or the stores do the rest: each 16 bytes of a vector belong to another row.
template <class T, int kBytes>
struct TransposeBlock {
  static constexpr int kFields = 16 / sizeof(T);
  static constexpr int kRows = kBytes / sizeof(T);
  using V = Vector<T, kRows>;

  template <int N = kRows>
  JUTE_INLINE static Vector<T, N> fetch(const T* row, Int stride) {
    if constexpr (N == kFields) {
      return read<Vector<T, N>>(row);
    } else {
      return join(fetch<N / 2>(row, stride), fetch<N / 2>(row + (N / 2 * stride), stride));
    }
  }

  template <int N>
  JUTE_INLINE static void put(T* row, Int stride, Vector<T, N> v) {
    if constexpr (N == kFields) {
      write(row, v);
    } else {
      put<N / 2>(row, stride, v.lo);
      put<N / 2>(row + (N / 2 * stride), stride, v.hi);
    }
  }

  /// Interleaves the first or the second half of each 16 bytes of `a` and `b`.
  template <int kHalf>
  JUTE_INLINE static V zip(V a, V b) {
    constexpr auto kPick = [](int lane) {
      return (lane % 2 * kRows) + (lane / kFields * kFields) + (kHalf * kFields / 2) + (lane % kFields / 2);
    };
    return shuffle<kPick>(a, b);
  }

  /// Transposes each 16 bytes of the vectors that `get` gives, and passes the results to `set`.
  template <class Get, class Set>
  JUTE_INLINE static void run(Get get, Set set) {
    const V a = get(0), b = get(1);
    if constexpr (kFields == 2) {
      set(0, zip<0>(a, b));
      set(1, zip<1>(a, b));
    } else {
      const V c = get(2), d = get(3);
      const V ac0 = zip<0>(a, c), ac1 = zip<1>(a, c), bd0 = zip<0>(b, d), bd1 = zip<1>(b, d);
      set(0, zip<0>(ac0, bd0));
      set(1, zip<1>(ac0, bd0));
      set(2, zip<0>(ac1, bd1));
      set(3, zip<1>(ac1, bd1));
    }
  }
};

/// fields[f * pitch + r] = rows[r * stride + f], or the reverse if `fields` is constant. It calls `look_ahead` with the
/// first row and the first field of each block.
template <int kBytes, class Field, class Row, class LookAhead>
JUTE_INLINE void transpose(Field* fields, Int pitch, Row* rows, Int stride, Int field_count, Int row_count,
                           LookAhead look_ahead) {
  using T = __remove_const(Field);
  if constexpr (sizeof(T) >= 4) {
    using Block = TransposeBlock<T, kBytes>;
    using V = typename Block::V;
    if (field_count >= Block::kFields && row_count >= Block::kRows) {
      // A block that would cross an edge moves back, and writes some elements again.
      for (Int row = 0; row < row_count; row += Block::kRows) {
        const Int r = min(row, row_count - Block::kRows);
        for (Int field = 0; field < field_count; field += Block::kFields) {
          look_ahead(rows + (r * stride), field);
          const Int f = min(field, field_count - Block::kFields);
          Field* const vectors = fields + (f * pitch) + r;
          Row* const pieces = rows + (r * stride) + f;
          if constexpr (__is_const(Field)) {
            Block::run([=](int k) JUTE_LAMBDA { return read<V>(vectors + (k * pitch)); },
                       [=](int k, V v) JUTE_LAMBDA { Block::put(pieces + (k * stride), stride, v); });
          } else {
            Block::run([=](int k) JUTE_LAMBDA { return Block::fetch(pieces + (k * stride), stride); },
                       [=](int k, V v) JUTE_LAMBDA { write(vectors + (k * pitch), v); });
          }
        }
      }
      return;
    }
  }
  for (Int r = 0; r < row_count; ++r) {
    for (Int f = 0; f < field_count; ++f) {
      if constexpr (__is_const(Field)) {
        rows[(r * stride) + f] = fields[(f * pitch) + r];
      } else {
        fields[(f * pitch) + r] = rows[(r * stride) + f];
      }
    }
  }
}

// These two are not inlined, so that a kernel compiles each once for each type.

/// Transposes a tile whose rows lie far apart. The hardware prefetcher does not follow so many short rows, so kPrefetch
/// pays unless they are in cache.
template <class T, bool kPrefetch = false>
[[gnu::noinline]] static void transpose_tile(T* fields, Int pitch, const T* rows, Int stride, Int field_count,
                                             Int row_count) {
  constexpr int kBytes = kRegisterBytes < 32 ? 16 : 32, kRows = kBytes / sizeof(T);
  transpose<kBytes>(fields, pitch, rows, stride, field_count, row_count, [=](const T* first, Int field) JUTE_LAMBDA {
    if (!kPrefetch || field % (64 / sizeof(T)) != 0) return;
#pragma unroll
    for (int row = 2 * kRows; row < 3 * kRows; ++row) __builtin_prefetch(first + (row * stride) + field);
  });
}

/// Transposes short rows that follow each other. It touches them in an order that the hardware prefetcher does not
/// follow, so it prefetches as much of what comes later as it moves.
template <class Field, class Row>
[[gnu::noinline]] static void transpose_rows(Field* fields, Int pitch, Row* rows, Int stride, Int field_count,
                                             Int row_count) {
  constexpr Int kAhead = 8192 / sizeof(Row), kLine = 64 / sizeof(Row);
  const Int spacing = stride * (kRegisterBytes / sizeof(Row)) / field_count;
  transpose<kRegisterBytes>(fields, pitch, rows, stride, field_count, row_count,
                            [=](Row* first, Int field) JUTE_LAMBDA {
#pragma unroll
                              for (Int at = 0; at < kRegisterBytes / sizeof(Row) * (16 / sizeof(Row)); at += kLine) {
                                __builtin_prefetch(first + kAhead + (field * spacing) + at);
                              }
                            });
}

}  // namespace jute::kernel
