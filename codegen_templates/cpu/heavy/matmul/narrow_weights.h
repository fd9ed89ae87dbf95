/// Decodes the right operand of a narrow product, which jit/ir/narrow_product.h describes.
#pragma once

#include "codegen_templates/cpu/heavy/accumulator.h"
#include "codegen_templates/cpu/heavy/matmul/narrow_params.h"
#include "codegen_templates/cpu/heavy/task.h"

namespace jute::kernel {

/// These take the place of a dtype, for a zero point or scale that changes nothing, and for one that is a word.
struct Absent;
struct Given;

/// Loads the first `count` of elements that are `stride` apart.
template <class T>
JUTE_INLINE auto load_spaced(const T* first, Int stride, Int count) {
  if (stride == 1) return count >= kLanes ? load(first) : load(first, first_lanes(count));
  if (stride == 0) return load_one(first);
  Vector<Bits<T>> bits{};
  for (int lane = 0; lane < min(count, kLanes); ++lane) bits[lane] = static_cast<Bits<T>>(first[lane * stride]);
  return Format<T>::decode(bits);
}

/// The zero points or the scales.
template <class T>
struct Coefficients {
  const T* data;

  JUTE_INLINE F32 at(Int offset, Int stride = 0, Int count = kLanes) const {
    if constexpr (__is_same(T, Absent) || __is_same(T, Given)) {
      return from_word<F32>(reinterpret_cast<Word>(data));
    } else {
      return __builtin_convertvector(load_spaced(data + offset, stride, count), F32);
    }
  }
};

/// kHalves is 2 if a byte holds a weight of each half of its group, and otherwise 1.
template <class Code, int kHalves, class Zero, class Scale>
struct NarrowWeights {
  using ScaleType = Scale;
  static constexpr int kWeightsInACode = kHalves;

  const Code* codes;
  Coefficients<Zero> zeros;
  Coefficients<Scale> scales;
  Word shift, mask;
  abi::NarrowLayout layout;

  /// Writes elements `begin` to `end` of `count` lines to the rows of `to`, each of which has a vector to spare.
  [[gnu::noinline]] void decode(Matrix<f32> to, Int first_line, Int count, Int begin, Int end) const {
    const NarrowWeights own = *this;  // A copy stays in registers across the stores.
    const Int span = layout.span;
    const bool is_simple = layout.codes.code == 1 && layout.zero.code == 0 && layout.scale.code == 0;
    for (Int part = begin / span; part * span < end; ++part) {
      const Int start = max(begin - (part * span), 0);
      const Int length = min(end - (part * span), span) - start;
      const Int group = part / kHalves;
      const Halves halves = own.halves();
      const U32 half_shift = part % kHalves == 0 ? U32{} : halves.shift;
      for (Int line = first_line; line < first_line + count; ++line) {
        f32* const target = to.at(line - first_line, (part * span) + start - begin);
        const Code* const source = own.codes + offset_of(own.layout.codes, line, group, start);
        const Int zero_offset = offset_of(own.layout.zero, line, group, start);
        const Int scale_offset = offset_of(own.layout.scale, line, group, start);
        const F32 zero = own.zeros.at(zero_offset), scale = own.scales.at(scale_offset);
        Int i = 0;
        for (; is_simple && i + kLanes <= length; i += kLanes) {
          prefetch(source + i + own.layout.ahead);
          write(target + i, weights(load(source + i), half_shift, halves.mask, zero, scale));
        }
        for (; i < length; i += kLanes) {
          const auto& [code, zeros_apart, scales_apart, _, ahead] = own.layout;
          prefetch(source + (i * code.code) + ahead);
          write(target + i,
                weights(load_spaced(source + (i * code.code), code.code, length - i), half_shift, halves.mask,
                        own.zeros.at(zero_offset + (i * zeros_apart.code), zeros_apart.code, length - i),
                        own.scales.at(scale_offset + (i * scales_apart.code), scales_apart.code, length - i)));
        }
      }
    }
  }

  /// Sets sums[line] to the dot product of the line and `row`, which are `length` long. See NarrowMode::one_row.
  [[gnu::noinline]] void dot(f32* sums, const f32* row, Int length, Range lines) const {
    constexpr int kLines = 4;
    const NarrowWeights own = *this;
    const Halves halves = own.halves();
    const Int span = layout.span;
    for (Int first = lines.begin; first < lines.end; first += kLines) {
      Int line[kLines];
      F32 dots[kLines];
#pragma unroll
      for (int j = 0; j < kLines; ++j) {
        line[j] = min(first + j, lines.end - 1);
        dots[j] = F32{};
      }
      Int group = 0;
      for (const f32* factors = row; factors != row + length; factors += kHalves * span, ++group) {
        F32 zero[kLines], scale[kLines];
#pragma unroll
        for (int j = 0; j < kLines; ++j) {
          zero[j] = own.zeros.at(offset_of(own.layout.zero, line[j], group, 0));
          scale[j] = own.scales.at(offset_of(own.layout.scale, line[j], group, 0));
        }
        Int i = 0;
        do {
#pragma unroll
          for (int j = 0; j < kLines; ++j) {
            const Code* const source = own.codes + offset_of(own.layout.codes, line[j], group, 0) + i;
            prefetch(source + own.layout.ahead);
            const auto loaded = load(source);
            dots[j] = fma(load(factors + i), weights(loaded, U32{}, halves.mask, zero[j], scale[j]), dots[j]);
            if constexpr (kHalves == 2) {
              dots[j] =
                  fma(load(factors + span + i), weights(loaded, halves.shift, halves.mask, zero[j], scale[j]), dots[j]);
            }
          }
        } while ((i += kLanes) < span);
      }
#pragma unroll
      for (int j = 0; j < kLines; ++j) sums[line[j]] = sum_lanes(dots[j]);
    }
  }

 private:
  struct Halves {
    U32 shift, mask;
  };

  /// Shifting a byte by 8 or more leaves 0.
  JUTE_INLINE Halves halves() const { return {splat<U32>(min(shift & 0xFF, 8)), splat<U32>(mask & 0xFF)}; }

  JUTE_INLINE static Int offset_of(const abi::CodeStrides& strides, Int line, Int group, Int code) {
    return (line * strides.line) + (group * strides.group) + (code * strides.code);
  }

  template <class Codes>
  JUTE_INLINE static F32 weights(Codes loaded, U32 shift, U32 mask, F32 zero, F32 scale) {
    F32 values;
    if constexpr (kHalves == 2) {
      values = __builtin_convertvector(bit_cast<I32>((__builtin_convertvector(loaded, U32) >> shift) & mask), F32);
    } else {
      values = __builtin_convertvector(loaded, F32);
    }
    if constexpr (!__is_same(Zero, Absent)) values -= zero;
    if constexpr (!__is_same(Scale, Absent)) values *= scale;
    return values;
  }
};

}  // namespace jute::kernel
