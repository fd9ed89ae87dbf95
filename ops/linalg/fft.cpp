#include "ops/linalg/fft.h"

#include <algorithm>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/complex.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/core/opaque.h"
#include "ops/linalg/fft_routines.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

using namespace fourier;

/// Returns x as [..., 2], which the routines take.
Var packed_parts(const Var& x) { return view_as_real(cast(x, complex_type(x.dtype()))); }

/// The unscaled transform of [..., length, 2]. It is linear, and its gradient is the transform in the other direction.
Var transformed(const Var& packed, Direction direction) {
  if (packed.numel() == 0) return packed;
  const auto run = [=](auto inputs, auto outputs) { transform_complex(inputs[0], outputs[0], direction); };
  const std::vector<Var> bins = on_host({packed}, {{packed.dtype(), packed.shape()}}, run, "fft");
  return with_pullback({packed}, bins, [=](auto /*inputs*/, auto /*outputs*/, auto upstream) {
    return std::vector{
        transformed(upstream[0], direction == Direction::forward ? Direction::backward : Direction::forward)};
  })[0];
}

/// Pads `bins` with zeros to `length`, and returns the real part of their unscaled inverse transform.
Var real_synthesis(const Var& bins, std::int64_t length) {
  const Var all = pad(bins, {0, 0, 0, length - bins.shape()[bins.rank() - 2]});
  return squeeze(narrow(transformed(all, Direction::backward), -1, 0, 1), {-1});
}

/// The unscaled transform of a real signal along its last axis, up to bin length / 2.
Var transformed_real(const Var& signal) {
  const std::int64_t length = signal.shape().back(), count = (length / 2) + 1;
  if (length % 2 != 0 || signal.numel() == 0) {
    return narrow(transformed(packed_parts(signal), Direction::forward), -2, 0, count);
  }
  Shape shape = signal.shape();
  shape.back() = count;
  shape.push_back(2);
  const auto run = [](auto inputs, auto outputs) { transform_real(inputs[0], outputs[0]); };
  return with_pullback({signal}, on_host({signal}, {{signal.dtype(), shape}}, run, "rfft"),
                       [=](auto /*inputs*/, auto /*outputs*/, auto upstream) {
                         return std::vector{real_synthesis(upstream[0], length)};
                       })[0];
}

Var widened(const Var& x) { return cast(x, working_type(x.dtype())); }

Var complex_fft(std::string_view op, const Var& x, int dim, Direction direction) {
  const int axis = checked_axis(op, dim, x.shape());
  const Var bins = transpose(transformed(transpose(packed_parts(x), axis, -2), direction), axis, -2);
  return view_as_complex(direction == Direction::backward ? bins / x.shape()[axis] : bins);
}

}  // namespace

Var fft(const Var& x, int dim) { return complex_fft("fft", x, dim, Direction::forward); }

Var ifft(const Var& x, int dim) { return complex_fft("ifft", x, dim, Direction::backward); }

Var rfft(const Var& signal, int dim) {
  const int axis = checked_axis("rfft", dim, signal.shape());
  if (signal.shape()[axis] == 0) refuse("rfft", "dim {} of shape {} is empty", dim, to_string(signal.shape()));
  const Var bins = transformed_real(transpose(widened(signal), axis, -1));
  return view_as_complex(transpose(bins, axis, -2));
}

Var irfft(const Var& x, std::optional<std::int64_t> length, int dim) {
  const int axis = checked_axis("irfft", dim, x.shape());
  const std::int64_t size = length.value_or(2 * (x.shape()[axis] - 1));
  if (size < 1) refuse("irfft", "the signal would have length {}; expected at least 1", size);
  const std::int64_t count = std::min((size / 2) + 1, x.shape()[axis]);
  const Var bins = narrow(transpose(packed_parts(x), axis, -2), -2, 0, count);
  // Each bin also stands for its conjugate, so it counts twice. Bin 0 and bin size / 2 are their own conjugates.
  const Var bin = coordinate({count, 1}, 0);
  const Var weighted = where(logical_or(equal(bin, 0), equal(2 * bin, size)), bins, 2 * bins) / size;
  return transpose(real_synthesis(weighted, size), axis, -1);
}

Var stft(const Var& signal, const StftOptions& options) {
  require_axes("stft", "the signal", signal);
  const std::int64_t size = options.n_fft, length = signal.shape().back();
  const std::int64_t hop = options.hop_length.value_or(size / 4), width = options.win_length.value_or(size);
  if (size < 1 || hop < 1 || width < 1 || width > size) {
    refuse("stft", "n_fft is {}, hop_length {} and win_length {}; all must be positive, and win_length at most n_fft",
           size, hop, width);
  }
  if (options.window.defined() && options.window.shape() != Shape{width}) {
    refuse("stft", "window has shape {}; expected [{}]", to_string(options.window.shape()), width);
  }
  const std::int64_t margin = options.center ? size / 2 : 0;
  if (const std::int64_t least = options.center ? margin + 1 : size; length < least) {
    refuse("stft", "the signal has {} samples, and n_fft {} needs at least {}", length, size, least);
  }

  const Var padded = pad(widened(signal), {margin, margin}, "reflect");
  const int last = signal.rank() - 1;
  Shape shape = signal.shape();
  shape.back() = ((padded.shape().back() - size) / hop) + 1;
  shape.push_back(size);
  Point point = coordinates_of(shape);
  point[last] = (point[last] * hop) + point.back();
  point.pop_back();
  const Var window =
      options.window.defined() ? cast(options.window, padded.dtype()) : constant(1, padded.dtype(), {width});
  const std::int64_t before = (size - width) / 2;
  const Var frames = node::reindex(padded, shape, {{std::move(point)}}) * pad(window, {before, size - width - before});

  return transpose(options.onesided ? rfft(frames) : fft(frames), -1, -2);
}

}  // namespace jute
