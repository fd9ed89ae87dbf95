/// Reading and writing a Var through strides, as NumPy and PyTorch describe their views.
#pragma once

#include <cstdint>

#include "ops/base/operand.h"

namespace jute {

/// Element (i0, i1, ...) lies at offset + i0 * strides[0] + i1 * strides[1] + ... in the Var's row-major order.
struct Strided {
  Shape shape;
  /// In elements. Any may be 0 or negative.
  Dims strides;
  std::int64_t offset = 0;

  static Strided dense(const Shape& shape);

  /// Whether the elements follow each other in row-major order.
  bool is_dense() const;
  bool operator==(const Strided&) const = default;
};

/// Returns the elements of x that `view` selects. They must all lie within x.
Var as_strided(const Var& x, const Strided& view);

/// Returns x with those elements replaced by `value`, which is broadcast and cast to x's dtype. They must be distinct.
Var set_strided(const Var& x, const Strided& view, const Operand& value);

}  // namespace jute
