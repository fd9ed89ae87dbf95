/// Making complex tensors, and taking them apart. The other operators take them as they take real ones, or throw
/// TypeError if they need an order.
///
/// Complex arithmetic is recorded as real arithmetic on the parts, so it fuses and has gradients.
#pragma once

#include "ops/base/operand.h"

namespace jute {

/// real + imag i. The two are real, and broadcast.
Var make_complex(const Operand& real, const Operand& imag);
/// The complex numbers with these magnitudes and angles.
Var polar(const Var& abs, const Var& angle);

/// These take real numbers too. `angle` is from -pi to pi.
Var real(const Var& z);
Var imag(const Var& z);
Var conj(const Var& z);
Var angle(const Var& z);

/// Convert between complex numbers and floats whose last axis, of size 2, holds the real and the imaginary part. Both
/// lie in memory alike, so nothing is copied, unless `packed` must first be cast to float32 or float64.
Var view_as_complex(const Var& packed);
Var view_as_real(const Var& z);

}  // namespace jute
