/// The type that heavy kernels sum in, and the copies between it and the stored type T.
#pragma once

#include "codegen_templates/cpu/half.h"
#include "codegen_templates/cpu/reduce.h"
#include "codegen_templates/cpu/transpose.h"

/// Marks a function with several callers, so that it is compiled once and not inlined into each.
#define JUTE_ROUTINE [[gnu::noinline]] static

namespace jute::kernel {

/// The type that elements of T are summed in: float64 for float64, and float32 for the other floats. Templates that
/// take this type itself call it Acc.
template <class T>
using Accumulator = decltype(Format<T>::decode({})[0] + 0.0F);

/// The lanes of a vector of accumulators. Unlike other vectors it has half as many for float64, so that a tile takes
/// the same registers for every dtype.
template <class T>
constexpr int kWidth = sizeof(T) == 8 ? kLanes / 2 : kLanes;

template <class T>
using Accumulators = Vector<Accumulator<T>, kWidth<T>>;

template <class T>
constexpr bool kIsHalf = sizeof(T) == 2;

/// Loads a vector of T as accumulators.
template <class T>
JUTE_INLINE Accumulators<T> load_widened(const T* p) {
  if constexpr (kIsHalf<T>) {
    return load(p);
  } else {
    return read<Accumulators<T>>(p);
  }
}

/// Loads the first `count` elements as accumulators. The other lanes are 0, and touch no memory.
template <class T>
JUTE_INLINE Accumulators<T> load_widened(const T* p, Int count) {
  if constexpr (kIsHalf<T>) {
    return load(p, first_lanes(count));
  } else {
    return read_live(p, first_lanes<kWidth<T>>(count));
  }
}

/// Returns `v` rounded to T, in the form that is stored.
template <class T>
JUTE_INLINE auto narrowed(Accumulators<T> v) {
  if constexpr (__is_same(T, bf16)) {
    return Format<T>::encode(round_bfloat16(v));
  } else if constexpr (__is_same(T, f16)) {
    return Format<T>::encode(v);
  } else {
    return v;
  }
}

/// Rounds `v` to T, and stores at most `count` lanes.
template <class T>
JUTE_INLINE void store_narrowed(T* p, Accumulators<T> v, Int count) {
  write_first(reinterpret_cast<Bits<T>*>(p), narrowed<T>(v), count);
}

template <class V>
JUTE_INLINE Element<V> sum_lanes(V v) {
  return reduce_lanes(v, [](V a, V b) JUTE_LAMBDA { return a + b; })[0];
}

/// Copies and converts `count` consecutive elements, which must fill at least one vector.
template <class To, class From>
JUTE_INLINE void copy_vectors(To* to, const From* from, Int count) {
  const Int last = count - kWidth<From>;
  for (Int i = 0; i < last; i += kWidth<From>) write(to + i, narrowed<To>(load_widened(from + i)));
  write(to + last, narrowed<To>(load_widened(from + last)));
}

/// Copies and converts any number of consecutive elements.
template <class To, class From>
JUTE_INLINE void copy_row(To* to, const From* from, Int count) {
  if (count < kWidth<From>) {
    write_part(reinterpret_cast<Bits<To>*>(to), narrowed<To>(load_widened(from, count)), count);
  } else {
    copy_vectors(to, from, count);
  }
}

/// A strided view of a matrix. Strides count elements.
template <class T>
struct Matrix {
  T* data;
  Int row_stride, column_stride = 1;

  JUTE_INLINE T* at(Int row, Int column) const { return data + (row * row_stride) + (column * column_stride); }
  JUTE_INLINE Matrix from(Int row, Int column) const { return {at(row, column), row_stride, column_stride}; }
  JUTE_INLINE Matrix transposed() const { return {data, column_stride, row_stride}; }
  JUTE_INLINE operator Matrix<const T>() const { return {data, row_stride, column_stride}; }  // NOLINT(*explicit*)
};

/// Copies and converts a matrix. It is fast if each side is dense along one of its axes.
template <class To, class From>
JUTE_ROUTINE void copy_matrix(Matrix<To> to, Matrix<const From> from, Int rows, Int columns) {
  if (columns == 1 || (rows > 1 && to.column_stride != 1)) {
    const Int swapped = rows;
    rows = columns;
    columns = swapped;
    to = to.transposed();
    from = from.transposed();
  }
  if (to.column_stride == 1 && from.column_stride == 1) {
    for (Int row = 0; row < rows; ++row) copy_row(to.at(row, 0), from.at(row, 0), columns);
  } else if (to.column_stride == 1 && from.row_stride == 1) {
    if constexpr (__is_same(To, From)) {
      transpose_tile<To, true>(to.data, to.row_stride, from.data, from.column_stride, rows, columns);
    } else {
      constexpr Int kSide = 32;
      f32 before[kSide * kSide];
      f32 after[kSide * kSide];
      for (Int column = 0; column < columns; column += kSide) {
        for (Int row = 0; row < rows; row += kSide) {
          const Int height = min(kSide, rows - row);
          const Int width = min(kSide, columns - column);
          for (Int i = 0; i < width; ++i) copy_row(before + (i * kSide), from.at(row, column + i), height);
          transpose_tile(after, kSide, before, kSide, height, width);
          for (Int i = 0; i < height; ++i) copy_row(to.at(row + i, column), after + (i * kSide), width);
        }
      }
    }
  } else {
    for (Int row = 0; row < rows; ++row) {
      for (Int column = 0; column < columns; ++column) {
        const Accumulators<From> element = load_one(from.at(row, column))[0];
        *to.at(row, column) = static_cast<To>(narrowed<To>(element)[0]);
      }
    }
  }
}

JUTE_INLINE void prefetch_to_l2(const void* p) { __builtin_prefetch(p, 0, 2); }

/// Prefetches a matrix whose dense runs are each about one cache line long.
template <class T>
JUTE_INLINE void prefetch_matrix(Matrix<T> matrix, Int rows, Int columns) {
  const bool by_rows = matrix.column_stride == 1;
  const Int stride = by_rows ? matrix.row_stride : matrix.column_stride;
  for (Int i = 0; i < (by_rows ? rows : columns); ++i) prefetch(matrix.data + (i * stride));
}

template <class Acc>
JUTE_INLINE void clear_matrix(Matrix<Acc> matrix, Int rows, Int columns) {
  for (Int row = 0; row < rows; ++row) __builtin_memset(matrix.at(row, 0), 0, columns * sizeof(Acc));
}

/// to[i] += from[i]. `from` may be read to the end of its last vector.
template <class Acc>
JUTE_ROUTINE void add_row(Acc* to, const Acc* from, Int count) {
  Int i = 0;
  for (; i + kWidth<Acc> <= count; i += kWidth<Acc>) write(to + i, load_widened(to + i) + load_widened(from + i));
  if (i < count) write_part(to + i, load_widened(to + i, count - i) + load_widened(from + i), count - i);
}

}  // namespace jute::kernel
