/// Finds the results of Winograd's method that cannot be trusted.
///
/// Every result of a tile is a sum over the same 36 points, so it errs by a rounding of those, however small it is
/// itself. That is harmless while results are about as large as one another. It is not where a window holds only zeros
/// or lies beside an outlier, or where an infinity or NaN reaches results whose windows do not hold it.
#pragma once

#include "codegen_templates/cpu/access.h"

namespace jute::kernel::winograd {

/// Watches one transform of points into at most 16 vectors of results. Each lane is a channel of its own.
class Check {
 public:
  JUTE_INLINE F32 point(F32 value) {
    size_ += __builtin_elementwise_abs(value);
    return value;
  }

  /// Comes after all the points.
  JUTE_INLINE void result(F32 value) {
    const F32 magnitude = __builtin_elementwise_abs(value);
    second_least_ = lesser(second_least_, magnitude > least_ ? magnitude : least_);
    least_ = lesser(least_, magnitude);
    most_small_lanes_ = max(most_small_lanes_, __builtin_popcount(lane_bits(magnitude < size_ * kSmall)));
  }

  JUTE_INLINE bool has_passed() const {
    const Bool fails = least_ < size_ * kNoise || second_least_ < size_ * kTiny || !(size_ < kNearOverflow);
    return 4 * most_small_lanes_ < 3 * kLanes && !any(fails);
  }

 private:
  JUTE_INLINE static F32 lesser(F32 a, F32 b) { return b < a ? b : a; }

  // On random data, `size_` is about 150 times the results' standard deviation.

  /// A result below this share of `size_` has lost a dozen bits. That is chance in a few lanes, but not in most.
  static constexpr f32 kSmall = 0x1p-12F;
  /// And it is chance for one result of a lane to be below this share, but not for two.
  static constexpr f32 kTiny = 0x1p-17F;
  /// A result below this share is about as large as its error, and may stand for an exact 0.
  static constexpr f32 kNoise = 0x1p-23F;
  static constexpr f32 kNearOverflow = 1e37F;

  F32 size_{};
  F32 least_ = __builtin_inff();
  F32 second_least_ = __builtin_inff();
  Int most_small_lanes_ = 0;
};

}  // namespace jute::kernel::winograd
