#include "jit/ir/operation.h"

#include <bit>
#include <limits>

#include "jit/ir/error.h"
#include "jit/ir/size_classes.h"

namespace jute {
namespace {

std::uint64_t float_identity_bits(Combine combine, Dtype dtype) {
  const int fraction_bits = info_of(dtype).fraction_bits;
  const std::uint64_t sign = 1ULL << (8 * size_of(dtype) - 1);
  // Infinity has every bit of the exponent set, and 1 has all but the highest.
  const std::uint64_t exponent = (sign - 1) >> fraction_bits;
  switch (combine) {
    case Combine::multiply: return (exponent >> 1) << fraction_bits;
    case Combine::maximum: return sign | (exponent << fraction_bits);
    case Combine::minimum: return exponent << fraction_bits;
    default: return 0;
  }
}

std::uint64_t integer_identity_bits(Combine combine, Dtype dtype) {
  const std::uint64_t ones = dtype == Dtype::boolean ? 1 : ~0ULL >> (64 - 8 * size_of(dtype));
  const std::uint64_t largest = is_signed(dtype) ? ones >> 1 : ones;
  switch (combine) {
    case Combine::multiply: return 1;
    case Combine::maximum: return ones ^ largest;
    case Combine::minimum: return largest;
    case Combine::bitwise_and: return ones;
    default: return 0;
  }
}

}  // namespace

Prim prim_of(Combine combine) {
  const std::optional<Prim> prim = row_in(kCombines, combine).prim;
  ensure(prim.has_value(), "assign has no primitive");
  return *prim;
}

std::int64_t identity_of(Combine combine, Dtype dtype) {
  return static_cast<std::int64_t>(is_float(dtype) ? float_identity_bits(combine, dtype)
                                                   : integer_identity_bits(combine, dtype));
}

double Attention::highest_fill() const {
  if (masking == Masking::fills) return kHighestFill;
  return masking == Masking::hides ? -std::numeric_limits<double>::infinity()
                                   : std::numeric_limits<double>::quiet_NaN();
}

bool is_unrolled(const Operation& reduce, const Shape& source) {
  std::int64_t terms = 1;
  for (int axis = 0; axis < source.rank(); ++axis) {
    if (!reduce.axes.has(axis)) continue;
    if (source[axis] > (axis == 0 ? 1 : kTinyExtent)) return false;
    terms *= source[axis];
  }
  return terms <= kTinyExtent * kTinyExtent;
}

void Operation::encode(std::vector<std::int64_t>& words) const {
  words.push_back(static_cast<std::int64_t>(kind) | static_cast<std::int64_t>(prim) << 8 |
                  static_cast<std::int64_t>(combine) << 16 | std::int64_t{has_effects ? 1 : 0} << 24 |
                  std::int64_t{axes.bits} << 25);
  if (!detail) return;
  if (const auto* map = std::get_if<IndexMap>(detail.get())) {
    words.insert(words.end(), {std::ssize(map->point), std::ssize(map->bounds)});
    for (const Index& index : map->point) index.encode(words);
    for (const Bound& bound : map->bounds) {
      bound.index.encode(words);
      words.push_back(bound.extent);
    }
  } else if (const auto* window = std::get_if<Convolution>(detail.get())) {
    for (const auto& sizes : {window->stride, window->padding, window->dilation}) {
      words.insert(words.end(), sizes.begin(), sizes.end());
    }
    words.push_back(window->groups);
  } else {
    words.insert(words.end(), {std::bit_cast<std::int64_t>(attention().scale), attention().causal ? 1 : 0,
                               static_cast<std::int64_t>(attention().masking)});
  }
}

}  // namespace jute
