/// Detects results of Winograd's method that have lost too much accuracy.
///
/// Every result of a tile is a sum over the same 36 points, so its rounding error is relative to those points, however
/// small the result is. That is harmless while a tile's results have similar sizes. It matters where a window holds
/// only zeros or lies beside an outlier, or where an infinity or NaN reaches results whose windows do not hold it.
#pragma once

#include "codegen_templates/cpu/access.h"

namespace jute::kernel::winograd {

/// Checks one transform from points to at most 16 vectors of results. Each lane is a channel of its own.
class Check {
 public:
  /// Notes one point, and returns it.
  JUTE_INLINE F32 point(F32 value) {
    size_ += __builtin_elementwise_abs(value);
    return value;
  }

  /// Notes one result. All points must have been noted before.
  JUTE_INLINE void result(F32 value) {
    const F32 magnitude = __builtin_elementwise_abs(value);
    second_least_ = lesser(second_least_, magnitude > least_ ? magnitude : least_);
    least_ = lesser(least_, magnitude);
    most_small_lanes_ = max(most_small_lanes_, __builtin_popcount(lane_bits(magnitude < size_ * kSmall)));
  }

  /// Returns a bit for each lane whose results must be computed again.
  JUTE_INLINE u32 failures() const {
    if (4 * most_small_lanes_ >= 3 * kLanes) return (1U << kLanes) - 1;
    return lane_bits(least_ < size_ * kNoise || second_least_ < size_ * kTiny || !(size_ < kNearOverflow));
  }

 private:
  JUTE_INLINE static F32 lesser(F32 a, F32 b) { return b < a ? b : a; }

  // On random data, `size_` is about 150 times the results' standard deviation.

  /// A result below this fraction of `size_` has lost a dozen bits. That happens by chance in a few lanes, not in most.
  static constexpr f32 kSmall = 0x1p-12F;
  /// One result of a lane may be below this fraction by chance, but not two.
  static constexpr f32 kTiny = 0x1p-17F;
  /// A result below this fraction is about as large as its error, and its true value may be exactly 0.
  static constexpr f32 kNoise = 0x1p-23F;
  static constexpr f32 kNearOverflow = 1e37F;

  /// The sum of the points' magnitudes.
  F32 size_{};
  F32 least_ = __builtin_inff();
  F32 second_least_ = __builtin_inff();
  Int most_small_lanes_ = 0;
};

}  // namespace jute::kernel::winograd
