/// Discrete Fourier transforms of any length, in O(n log n), computed on the host. An inverse divides by the length.
#pragma once

#include <optional>

#include "ops/base/operand.h"

namespace jute {

// A spectrum has the `complex_type` of its signal, which may be real.
Var fft(const Var& x, int dim = -1);
Var ifft(const Var& x, int dim = -1);
/// The first length / 2 + 1 bins of a real signal's transform. The others are their conjugates.
Var rfft(const Var& signal, int dim = -1);
/// The inverse of `rfft`, for a signal of `length`. The default length is 2 * (bins - 1).
Var irfft(const Var& x, std::optional<std::int64_t> length = {}, int dim = -1);

struct StftOptions {
  std::int64_t n_fft;
  /// By default a quarter of `n_fft`.
  std::optional<std::int64_t> hop_length = {};
  /// By default `n_fft`. A shorter window lies in the middle of its frame.
  std::optional<std::int64_t> win_length = {};
  /// By default ones.
  Var window = {};
  /// Frames are centred on their time, and the signal is reflected at its ends.
  bool center = true;
  bool onesided = true;
};

/// The short-time Fourier transform. A real signal [batch..., time] gives [batch..., bins, frames].
Var stft(const Var& signal, const StftOptions& options);

}  // namespace jute
