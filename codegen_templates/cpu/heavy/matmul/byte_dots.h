/// A product of quantised weights and a left operand that is rounded to bytes, by the processor's integer dot products.
///
/// The weights are those of `dequantize_groups`: signed bytes, or two codes of 4 bits in a byte, each plus 8. They are
/// handled in words of four bytes.
#pragma once

#include "codegen_templates/cpu/heavy/matmul/narrow_weights.h"
#include "codegen_templates/cpu/heavy/packing.h"

namespace jute::kernel {

using abi::RoundedGroup;

/// Adds to each lane the products of its four unsigned bytes in `codes` and its four signed bytes in `factors`. No
/// feature level has this instruction, so the scheduler asks for it only where the processor does.
JUTE_INLINE I32 add_byte_dots(I32 sums, U32 codes, I32 factors) {
#if defined(__AVX512F__)
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(factors));
#elif defined(__AVX2__) && JUTE_LANES <= 8
  asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(factors));
#endif
  return sums;
}

template <int kHalves, class Scale>
struct ByteDots {
  const u32* codes;
  /// [lines, groups].
  const Scale* scales;
  /// Each row of the left operand is a RoundedGroup for each group, and then the bytes that meet each half.
  char* workspace;
  Int groups, group_words;

  [[gnu::noinline]] void round_row(Int row, const f32* values) const {
    constexpr int kZero = kHalves == 2 ? 8 : 128;
    const Int span = 4 * group_words, size = kHalves * span;
    for (Int group = 0; group < groups; ++group, values += size) {
      // As integers, magnitudes have the same order, and NaN is the largest.
      I32 largest = bit_cast<i32>(0x1p-119F);
      for (Int i = 0; i < size; i += kLanes) {
        largest = __builtin_elementwise_max(largest, bit_cast<I32>(load_widened(values + i, size - i)) & 0x7FFFFFFF);
      }
      const f32 bound = bit_cast<f32>(__builtin_reduce_max(largest));
      I32 total{};
#pragma unroll
      for (int half = 0; half < kHalves; ++half) {
        i8* const bytes = reinterpret_cast<i8*>(factors_of(row, half)) + (group * span);
        for (Int i = 0; i < span; i += kLanes) {
          // Adding 1.5 * 2^23 leaves the nearest integer in the low bits.
          const F32 shifted = fma(load_widened(values + (half * span) + i, span - i), F32(127 / bound), F32(0x1.8p23F));
          const I8 rounded = __builtin_convertvector(bit_cast<I32>(shifted), I8);
          write_first(bytes + i, rounded, span - i);
          total += __builtin_convertvector(rounded, I32);
        }
      }
      groups_of(row)[group] = {(bound / 127) + (bound * 0), -kZero * __builtin_reduce_add(total)};
    }
  }

  /// Computes `columns` of `rows` of `sums`, a strip of columns at a time. Each lane sums one column.
  [[gnu::noinline]] void multiply(Matrix<f32> sums, Range rows, Range columns, f32* scratch) const {
    f32* const packed_scales = scratch + (kColumns * words());
    for (Int column = columns.begin; column < columns.end; column += kColumns) {
      const Int count = min(kColumns, columns.end - column);
      // Packing only moves bits, so it may take a word for a float.
      const f32* const first = reinterpret_cast<const f32*>(codes) + (column * words());
      pack(scratch, kColumns, 0, Matrix<const f32>{first, 1, words()}, words(), count);
      pack(packed_scales, kColumns, 0, Matrix<const Scale>{scales + (column * groups), 1, groups}, groups, count);
      const Strip strip{scratch, packed_scales, first + (kColumns * words()), count};
      Int row = rows.begin;
      for (; rows.end - row > kRows / 3; row += kRows) {
        multiply_tile<kRows>(sums.from(row, column), strip, row, min(kRows, rows.end - row));
      }
      for (; row < rows.end; ++row) multiply_tile<1>(sums.from(row, column), strip, row, 1);
    }
  }

  /// Computes `columns` of a product with one row. Each lane sums a word of a line, so the codes need no packing.
  [[gnu::noinline]] void multiply_one_row(f32* sums, Range columns, Int words_ahead, f32* scratch) const {
    const Int length = words(), room = length + kLanes, scales_stride = groups + kLanes;
    // By word: its group, that group's scale on the left, and the group's offset if it is the first word.
    i32* const group_of = reinterpret_cast<i32*>(scratch);
    i32* const offsets = group_of + room;
    f32* const left_scales = scratch + (2 * room);
    f32* const right_scales = scratch + (3 * room);
    for (Int group = 0; group < groups; ++group) {
      const RoundedGroup left = groups_of(0)[group];
      for (Int word = group * group_words, start = word; word < start + group_words; word += kLanes) {
        write(group_of + word, splat<I32>(group));
        write(offsets + word, first_lanes(word == start ? 1 : 0) & left.offset);
        write(left_scales + word, F32(left.scale));
      }
    }
    write(group_of + length, splat<I32>(groups - 1));
    write(offsets + length, I32{});
    write(left_scales + length, F32{});

    for (Int block = columns.begin; block < columns.end; block += kColumns) {
      const Int count = min(kColumns, columns.end - block);
      for (Int line = 0; line < count; ++line) {
        prefetch(scales + ((block + kColumns + line) * groups));
        copy_row(right_scales + (line * scales_stride), scales + ((block + line) * groups), groups);
      }
      for (Int first = 0; first < count; first += kLinesAtOnce) {
        Int line[kLinesAtOnce];
        F32 totals[kLinesAtOnce];
#pragma unroll
        for (int j = 0; j < kLinesAtOnce; ++j) {
          line[j] = min(first + j, count - 1);
          totals[j] = F32{};
        }
        for (Int word = 0; word < length; word += kLanes) {
          const Bool live = first_lanes(length - word);
          const i32 group = group_of[word];
          const I32 spread = read<I32>(group_of + word) - group;
          I32 factors[kHalves];
#pragma unroll
          for (int half = 0; half < kHalves; ++half) factors[half] = read_live(factors_of(0, half) + word, live);
#pragma unroll
          for (int j = 0; j < kLinesAtOnce; ++j) {
            const u32* const source = codes + ((block + line[j]) * length) + word;
            prefetch(source + words_ahead);
            const U32 stored = read_live(source, live);
            I32 dots = read<I32>(offsets + word);
#pragma unroll
            for (int half = 0; half < kHalves; ++half)
              dots = add_byte_dots(dots, unpacked(stored, half), factors[half]);
            const F32 scale = permuted(load(right_scales + (line[j] * scales_stride) + group), spread);
            totals[j] = fma(__builtin_convertvector(dots, F32) * scale, load(left_scales + word), totals[j]);
          }
        }
#pragma unroll
        for (int j = 0; j < kLinesAtOnce; ++j) sums[block + line[j]] = sum_lanes(totals[j]);
      }
    }
  }

 private:
  static constexpr int kVectors = abi::kByteDotVectors;
  static constexpr Int kColumns = Int{kVectors} * kLanes;
  /// Each result of a tile takes two registers.
  static constexpr int kRows = kTileVectors == 4 ? 6 : 3;
  static constexpr int kLinesAtOnce = 4;

  struct Strip {
    const f32* codes;
    const f32* scales;
    /// The codes of the next strip, which are prefetched meanwhile.
    const f32* next;
    Int columns;
  };

  JUTE_INLINE Int words() const { return groups * group_words; }
  JUTE_INLINE RoundedGroup* groups_of(Int row) const {
    return reinterpret_cast<RoundedGroup*>(workspace +
                                           (row * ((groups * sizeof(RoundedGroup)) + (4 * kHalves * words()))));
  }
  JUTE_INLINE i32* factors_of(Int row, int half) const {
    return reinterpret_cast<i32*>(groups_of(row) + groups) + (half * words());
  }

  /// Returns the codes of one half, as unsigned bytes.
  JUTE_INLINE static U32 unpacked(U32 stored, int half) {
    return kHalves == 2 ? (stored >> (4 * half)) & 0x0F0F0F0FU : stored ^ 0x80808080U;
  }

  /// Gives each lane the element that `lanes` names.
  JUTE_INLINE static F32 permuted(F32 values, I32 lanes) {
#if defined(__AVX512F__) && JUTE_LANES == 16
    return __builtin_ia32_permvarsf512(values, lanes);
#elif defined(__AVX2__) && JUTE_LANES == 8
    return __builtin_ia32_permvarsf256(values, lanes);
#else
    return __builtin_shufflevector(values, lanes);
#endif
  }

  /// Rows past `rows` repeat the last one, and are not stored.
  template <int kHeight>
  [[gnu::noinline]] void multiply_tile(Matrix<f32> sums, Strip strip, Int first_row, Int rows) const {
    constexpr int kResults = kHeight * kVectors;
    const RoundedGroup* left[kHeight];
    F32 totals[kResults];
#pragma unroll
    for (int i = 0; i < kHeight; ++i) left[i] = groups_of(first_row + min(i, rows - 1));
#pragma unroll
    for (F32& total : totals) total = F32{};

    const Int count = groups, span = group_words, length = words();
    Int word = count * Int{sizeof(RoundedGroup) / 4};
    for (Int group = 0; group < count; ++group, strip.scales += kColumns) {
      I32 dots[kResults];
#pragma unroll
      for (int n = 0; n < kResults; ++n) dots[n] = left[n / kVectors][group].offset;
      const Int end = word + span;
      do {
#pragma unroll
        for (int half = 0; half < kHalves; ++half) {
          U32 right[kVectors];
#pragma unroll
          for (int j = 0; j < kVectors; ++j) {
            if (half == 0) prefetch(strip.next + (j * kLanes));
            right[j] = unpacked(read<U32>(strip.codes + (j * kLanes)), half);
          }
#pragma unroll
          for (int n = 0; n < kResults; ++n) {
            const I32 factors = reinterpret_cast<const i32*>(left[n / kVectors])[word + (half * length)];
            dots[n] = add_byte_dots(dots[n], right[n % kVectors], factors);
          }
        }
        strip.codes += kColumns;
        strip.next += kColumns;
      } while (++word != end);
#pragma unroll
      for (int n = 0; n < kResults; ++n) {
        const F32 scaled = __builtin_convertvector(dots[n], F32) * load(strip.scales + (n % kVectors * kLanes));
        totals[n] = fma(scaled, F32(left[n / kVectors][group].scale), totals[n]);
      }
    }

    f32 finished[kHeight * kColumns];
#pragma unroll
    for (int n = 0; n < kResults; ++n) write(finished + (n * kLanes), totals[n]);
    for (Int i = 0; i < rows; ++i) copy_row(sums.at(i, 0), finished + (i * kColumns), strip.columns);
  }
};

}  // namespace jute::kernel
