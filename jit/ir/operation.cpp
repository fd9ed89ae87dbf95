#include "jit/ir/operation.h"

#include <bit>
#include <limits>

#include "jit/ir/error.h"

namespace jute {
namespace {

/// The bits of 1, infinity and the sign.
struct FloatBits {
  std::uint64_t one, infinity, sign;
};

FloatBits bits_of(Dtype dtype) {
  switch (dtype) {
    case Dtype::float16: return {0x3c00, 0x7c00, 0x8000};
    case Dtype::bfloat16: return {0x3f80, 0x7f80, 0x8000};
    case Dtype::float32: return {0x3f80'0000, 0x7f80'0000, 0x8000'0000};
    default: return {0x3ff0ULL << 48, 0x7ff0ULL << 48, 1ULL << 63};
  }
}

std::uint64_t identity_bits(Combine combine, Dtype dtype) {
  const std::uint64_t ones = dtype == Dtype::boolean ? 1 : ~0ULL >> (64 - 8 * size_of(dtype));
  const std::uint64_t largest = is_signed(dtype) ? ones >> 1 : ones;
  const FloatBits bits = bits_of(dtype);
  switch (combine) {
    case Combine::multiply: return is_float(dtype) ? bits.one : 1;
    case Combine::maximum: return is_float(dtype) ? bits.sign | bits.infinity : ones ^ largest;
    case Combine::minimum: return is_float(dtype) ? bits.infinity : largest;
    case Combine::bitwise_and: return ones;
    default: return 0;
  }
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"buffer",
                                         "scalar",
                                         "coordinate",
                                         "elementwise",
                                         "reshape",
                                         "reduce",
                                         "reindex",
                                         "reindex_reduce",
                                         "opaque",
                                         "matmul",
                                         "convolution",
                                         "convolution_image_gradient",
                                         "convolution_weight_gradient",
                                         "attention",
                                         "attention_gradient",
                                         "scan",
                                         "sort"};
  return kNames[static_cast<int>(kind)];
}

Prim prim_of(Combine combine) {
  constexpr Prim kPrims[] = {Prim::add,         Prim::multiply,   Prim::maximum,    Prim::minimum,
                             Prim::bitwise_and, Prim::bitwise_or, Prim::bitwise_xor};
  ensure(combine != Combine::assign, "assign has no primitive");
  return kPrims[static_cast<int>(combine)];
}

std::string_view name_of(Combine combine) {
  return combine == Combine::assign ? "assign" : primitive(prim_of(combine)).name;
}

std::int64_t identity_of(Combine combine, Dtype dtype) {
  return static_cast<std::int64_t>(identity_bits(combine, dtype));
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
                  static_cast<std::int64_t>(combine) << 16 | std::int64_t{axes.bits} << 24);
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
