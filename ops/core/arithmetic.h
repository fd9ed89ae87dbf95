/// Less common elementwise operators. They broadcast and promote as those of ops/core/elementwise.h do.
#pragma once

#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// The remainder with the dividend's sign, as in C.
Var fmod(const Operand& a, const Operand& b);
/// a / b, rounded as `mode` says: "trunc" or "floor". Integers give integers, and floats give floats.
Var rounded_divide(const Operand& a, const Operand& b, std::string_view mode);
/// a / b, but 0 where b is 0, in the gradient too.
Var div_no_nan(const Operand& a, const Operand& b);
/// x + value * a * b, and x + value * a / b.
Var addcmul(const Var& x, const Operand& a, const Operand& b, Scalar value = 1);
Var addcdiv(const Var& x, const Operand& a, const Operand& b, Scalar value = 1);
/// sqrt(a² + b²), without overflow.
Var hypot(const Operand& a, const Operand& b);
Var deg2rad(const Var& x);
Var rad2deg(const Var& x);
/// The logarithm of x, which `safe_clip` first limits to between 1e-30 and 1e30.
Var safe_log(const Var& x);

/// How many bits of the two's complement are set. It keeps the dtype.
Var bitwise_count(const Var& x);
/// The same bytes as elements of `dtype`. The last axis grows or shrinks by the ratio of the sizes. No gradient passes.
Var bitcast(const Var& x, Dtype dtype);

/// round(x / scale) + zero_point, saturated to the integer `dtype`. With `dim`, both may have an entry for each
/// channel.
Var quantize(const Var& x, const Operand& scale, const Operand& zero_point = 0, Dtype dtype = Dtype::int8,
             std::optional<int> dim = {});
/// (q - zero_point) * scale, in float32.
Var dequantize(const Var& q, const Operand& scale, const Operand& zero_point = 0, std::optional<int> dim = {});

}  // namespace jute
