/// The transforms of Winograd's F(4x4, 3x3), after Lavin and Gray (2016). Each works along one axis of a tile.
///
/// They evaluate at 0, +-a, +-b and infinity, in that order. With a = 5/8 and b = 3/2 they round far less than with
/// the usual 1 and 2.
#pragma once

#include "codegen_templates/cpu/vector.h"

namespace jute::kernel::winograd {

constexpr f32 kA = 0.625F;
constexpr f32 kB = 1.5F;
constexpr f32 kA2 = kA * kA;
constexpr f32 kB2 = kB * kB;

/// The weights of Lagrange's interpolation. They are applied in the target's transforms, where they cost least.
constexpr f32 kWeight0 = 1 / (kA2 * kB2);
constexpr f32 kWeightA = 1 / (2 * kA2 * (kA2 - kB2));
constexpr f32 kWeightB = 1 / (2 * kB2 * (kB2 - kA2));

JUTE_INLINE F32 plus(F32 sum, f32 factor, F32 x) { return fma(F32(factor), x, sum); }

JUTE_INLINE void source_to_points(F32 (&to)[6], const F32 (&x)[6]) {
  const F32 even_a = plus(x[4], -kB2, x[2]);
  const F32 odd_a = plus(x[3], -kB2, x[1]);
  const F32 even_b = plus(x[4], -kA2, x[2]);
  const F32 odd_b = plus(x[3], -kA2, x[1]);
  to[0] = plus(plus(x[4], -(kA2 + kB2), x[2]), kA2 * kB2, x[0]);
  to[1] = plus(even_a, kA, odd_a);
  to[2] = plus(even_a, -kA, odd_a);
  to[3] = plus(even_b, kB, odd_b);
  to[4] = plus(even_b, -kB, odd_b);
  to[5] = plus(plus(x[5], -(kA2 + kB2), x[3]), kA2 * kB2, x[1]);
}

JUTE_INLINE void filter_to_points(F32 (&to)[6], const F32 (&w)[3]) {
  const F32 even_a = plus(w[0], kA2, w[2]);
  const F32 even_b = plus(w[0], kB2, w[2]);
  to[0] = w[0];
  to[1] = plus(even_a, kA, w[1]);
  to[2] = plus(even_a, -kA, w[1]);
  to[3] = plus(even_b, kB, w[1]);
  to[4] = plus(even_b, -kB, w[1]);
  to[5] = w[2];
}

JUTE_INLINE void points_to_target(F32 (&to)[4], const F32 (&p)[6]) {
  const F32 even_a = (p[1] + p[2]) * kWeightA;
  const F32 odd_a = (p[1] - p[2]) * (kWeightA * kA);
  const F32 even_b = (p[3] + p[4]) * kWeightB;
  const F32 odd_b = (p[3] - p[4]) * (kWeightB * kB);
  to[0] = plus(even_a + even_b, kWeight0, p[0]);
  to[1] = odd_a + odd_b;
  to[2] = plus(even_a * kA2, kB2, even_b);
  to[3] = plus(plus(p[5], kA2, odd_a), kB2, odd_b);
}

// The weights' gradient uses the transposes of points_to_target and filter_to_points.

JUTE_INLINE void target_to_points(F32 (&to)[6], const F32 (&y)[4]) {
  const F32 even_a = plus(y[0], kA2, y[2]) * kWeightA;
  const F32 odd_a = plus(y[1], kA2, y[3]);
  const F32 even_b = plus(y[0], kB2, y[2]) * kWeightB;
  const F32 odd_b = plus(y[1], kB2, y[3]);
  to[0] = y[0] * kWeight0;
  to[1] = plus(even_a, kWeightA * kA, odd_a);
  to[2] = plus(even_a, -kWeightA * kA, odd_a);
  to[3] = plus(even_b, kWeightB * kB, odd_b);
  to[4] = plus(even_b, -kWeightB * kB, odd_b);
  to[5] = y[3];
}

JUTE_INLINE void points_to_filter(F32 (&to)[3], const F32 (&p)[6]) {
  const F32 even_a = p[1] + p[2];
  const F32 even_b = p[3] + p[4];
  to[0] = p[0] + even_a + even_b;
  to[1] = plus((p[1] - p[2]) * kA, kB, p[3] - p[4]);
  to[2] = plus(plus(p[5], kA2, even_a), kB2, even_b);
}

/// Applies kAlong down the columns of a square, then along its rows. `get(row, column)` returns the square's vectors,
/// and `put(row, column, vector)` receives the result's.
template <int kFrom, int kTo, auto kAlong, class Get, class Put>
JUTE_INLINE void transform(Get get, Put put) {
  F32 between[kTo][kFrom];
#pragma nounroll
  for (Int column = 0; column < kFrom; ++column) {
    F32 from[kFrom];
    F32 to[kTo];
#pragma unroll
    for (Int row = 0; row < kFrom; ++row) from[row] = get(row, column);
    kAlong(to, from);
#pragma unroll
    for (Int row = 0; row < kTo; ++row) between[row][column] = to[row];
  }
#pragma nounroll
  for (Int row = 0; row < kTo; ++row) {
    F32 to[kTo];
    kAlong(to, between[row]);
#pragma unroll
    for (Int column = 0; column < kTo; ++column) put(row, column, to[column]);
  }
}

}  // namespace jute::kernel::winograd
