/// A rectangle of an operand, spread over the registers of a block.
#pragma once

#include "codegen_templates/cuda/heavy/attention_scores.cuh"

namespace jute::kernel::heavy {

/// Each thread holds the same four columns of several rows. Its loads are all in flight together, and nothing waits for
/// them before `each`.
template <class T, int kRows, int kColumns>
class Patch {
 public:
  /// Loads the rows from `first` on. What lies past the row `end`, or past the source's width, is 0.
  JUTE_INLINE void load(const Rows<T>& source, Int first, Int end) {
    const T* start = source.data + ((first + row(0)) * source.stride) + column();
    const int live_rows = int(minimum<Int>(end - first, kRows)), live_columns = int(source.width) - column();
#pragma unroll
    for (Pack<T, 4>& pack : packs_) pack = {};
    if (is_aligned<4>(source.data) && ((source.stride | source.width) & 3) == 0) {
#pragma unroll
      for (int n = 0; n < kCount; ++n) {
        if (row(n) < live_rows && live_columns > 0) packs_[n] = load_pack<4>(start + (n * kDown * source.stride));
      }
    } else {
#pragma unroll
      for (int n = 0; n < 4 * kCount; ++n) {
        if (row(n / 4) >= live_rows || n % 4 >= live_columns) continue;
        packs_[n / 4].lanes[n % 4] = start[(n / 4 * kDown * source.stride) + (n % 4)];
      }
    }
  }

  /// Calls visit(row, column, the four values from there on) for all that the thread holds.
  template <class Visit>
  JUTE_INLINE void each(Visit visit) const {
#pragma unroll
    for (int n = 0; n < kCount; ++n) {
      const T(&lanes)[4] = packs_[n].lanes;
      visit(row(n), column(), Pack<f32, 4>{{decode(lanes[0]), decode(lanes[1]), decode(lanes[2]), decode(lanes[3])}});
    }
  }

  /// Whether all that the thread holds is finite.
  JUTE_INLINE bool is_finite() const {
    f32 zero = 0;
    each([&](int /*row*/, int /*column*/, const Pack<f32, 4>& values) {
#pragma unroll
      for (const f32 value : values.lanes) zero = ::fmaf(value, 0.0F, zero);
    });
    return zero == 0;
  }

 private:
  static constexpr int kAcross = kColumns / 4, kDown = kThreads / kAcross, kCount = kRows / kDown;

  static JUTE_INLINE int row(int n) { return int(threadIdx.x / kAcross) + (n * kDown); }
  static JUTE_INLINE int column() { return int(threadIdx.x % kAcross) * 4; }

  Pack<T, 4> packs_[kCount];
};

}  // namespace jute::kernel::heavy
