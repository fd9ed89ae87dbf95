/// The host's part of ops/linalg/fft.h: unscaled transforms of each row. Tensors are float32 or float64, and not empty.
#pragma once

#include "runtime/device/tensor.h"

namespace jute::fourier {

enum class Direction : bool { forward, backward };

/// Both tensors are [rows..., length, 2].
void transform_complex(const Tensor& signals, const Tensor& bins, Direction direction);

/// Transforms [rows..., length] to [rows..., length / 2 + 1, 2]. The length must be even.
void transform_real(const Tensor& signals, const Tensor& bins);

}  // namespace jute::fourier
