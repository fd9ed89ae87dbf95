#include "ops/base/operand.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/graph/tape.h"
#include "runtime/record.h"

namespace jute {
namespace {

/// Returns the bits of the nearest 16-bit float that has `fraction_bits`. Going through float32 would round twice.
std::int64_t half_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const std::int64_t infinity = std::int64_t{2 * bias + 1} << fraction_bits;
  const std::int64_t sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return infinity | (1 << (fraction_bits - 1));
  if (std::isinf(value)) return sign | infinity;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  // The leading 1 carries into the exponent's field.
  const std::int64_t units = std::llrint(std::ldexp(std::fabs(value), fraction_bits - exponent));
  return sign | std::min((std::int64_t{exponent + bias - 1} << fraction_bits) + units, infinity);
}

std::uint64_t highest_of(Dtype integer) {
  return UINT64_MAX >> (64 - 8 * size_of(integer) + (is_signed(integer) ? 1 : 0));
}

std::int64_t lowest_of(Dtype integer) {
  return is_signed(integer) ? static_cast<std::int64_t>(~highest_of(integer)) : 0;
}

/// Truncates `value` and clamps it to the range of the integer dtype. NaN gives 0.
std::int64_t saturated(double value, Dtype integer) {
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(lowest_of(integer))) return lowest_of(integer);
  if (value >= static_cast<double>(highest_of(integer))) return static_cast<std::int64_t>(highest_of(integer));
  return value < 0 ? static_cast<std::int64_t>(value) : static_cast<std::int64_t>(static_cast<std::uint64_t>(value));
}

}  // namespace

void Scalar::refuse_complex() { throw TypeError("expected a real number, not a complex one"); }

void Scalar::pin() const { Tape::pin_number(varying_index_); }

Var Scalar::as_varying(Dtype dtype, const Shape& shape) const {
  const auto bits_of = [](double number, Dtype type) { return Scalar(number).bits_as(type); };
  return record_number(dtype, real_, shape, {Varying::Kind::number, varying_index_, bits_of});
}

bool Scalar::fits(Dtype dtype) const {
  if (!is_integer(dtype)) return true;
  if (varying_index_ >= 0) pin();
  if (dtype_ == Dtype::uint64) return dtype == Dtype::uint64;
  if (dtype_ == Dtype::float64) {
    return std::trunc(real_) >= static_cast<double>(lowest_of(dtype)) &&
           real_ < static_cast<double>(highest_of(dtype)) + 1;
  }
  return integer_ < 0 ? integer_ >= lowest_of(dtype) : static_cast<std::uint64_t>(integer_) <= highest_of(dtype);
}

std::int64_t Scalar::bits_as(Dtype dtype) const {
  switch (dtype) {
    case Dtype::float32: return std::bit_cast<std::uint32_t>(static_cast<float>(to_double()));
    case Dtype::float64: return std::bit_cast<std::int64_t>(to_double());
    case Dtype::float16: return half_bits(to_double(), 10);
    case Dtype::bfloat16: return half_bits(to_double(), 7);
    case Dtype::boolean: return to_double() != 0 ? 1 : 0;
    default: break;
  }
  if (dtype_ == Dtype::complex128) refuse_complex();
  const std::int64_t value = dtype_ == Dtype::float64 ? saturated(to_double(), dtype) : integer_;
  return value & static_cast<std::int64_t>(UINT64_MAX >> (64 - 8 * size_of(dtype)));
}

}  // namespace jute
