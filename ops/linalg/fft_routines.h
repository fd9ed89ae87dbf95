/// What ops/linalg/fft.h computes on the host: unscaled transforms of each row. Tensors are float32 or float64, and not
/// empty.
#pragma once

#include "runtime/graph/opaque.h"

namespace jute::fourier {

enum class Direction : bool { forward, backward };

/// Both are [rows..., length, 2].
void transform_complex(const Tensor& signals, const Tensor& bins, Direction direction);

/// From [rows..., length], which is even, to [rows..., length / 2 + 1, 2].
void transform_real(const Tensor& signals, const Tensor& bins);

}  // namespace jute::fourier
