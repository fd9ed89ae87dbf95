#include "ops/base/promotion.h"

#include <algorithm>
#include <string>

namespace jute {

Dtype promote(Dtype a, Dtype b) {
  if (a == b) return a;
  if (is_complex(a) || is_complex(b)) return complex_type(promote(real_type(a), real_type(b)));
  const int width = std::max(size_of(a), size_of(b));
  if (is_float(a) || is_float(b)) {
    if (width == 2) return a == Dtype::bfloat16 || b == Dtype::bfloat16 ? Dtype::bfloat16 : Dtype::float16;
    return width == 8 ? Dtype::float64 : Dtype::float32;
  }
  if (a == Dtype::boolean || b == Dtype::boolean) return a == Dtype::boolean ? b : a;
  if (is_signed(a) == is_signed(b)) return size_of(a) == width ? a : b;
  return signed_type(std::max(width, 2 * size_of(is_signed(a) ? b : a)));
}

Dtype promote_weak(Dtype var, Dtype number) {
  if (is_float(number)) return float_type(var);
  if (is_complex(number)) return complex_type(var);
  return var == Dtype::boolean && number != Dtype::boolean ? Dtype::int32 : var;
}

Dtype promote(const Operand& a, const Operand& b) {
  if (a.is_number() && b.is_number()) {
    return promote_weak(promote_weak(Dtype::boolean, a.number().dtype()), b.number().dtype());
  }
  if (a.is_number()) return promote_weak(b.var().dtype(), a.number().dtype());
  if (b.is_number()) return promote_weak(a.var().dtype(), b.number().dtype());
  return promote(a.var().dtype(), b.var().dtype());
}

Dtype working_type(Dtype dtype) {
  if (is_complex(dtype)) throw TypeError("this operator takes real numbers, not " + std::string(name_of(dtype)));
  return accumulator_type(float_type(dtype));
}

}  // namespace jute
