/// The shape of a tensor, and sets of its axes.
#pragma once

#include <cstdint>
#include <string>

#include "jit/ir/small_vector.h"

namespace jute {

inline constexpr int kMaxRank = 24;
inline constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;

/// Sizes, outermost first. A Var may have no axes. Its node, and its value in a Program, then have the shape [1].
class Shape : public SmallVector<std::int64_t, 5> {
 public:
  using SmallVector::SmallVector;

  int rank() const { return size(); }
  std::int64_t numel() const { return product(0, rank()); }

  /// The product of the sizes of axes `first` up to `last`.
  std::int64_t product(int first, int last) const {
    std::int64_t count = 1;
    for (int axis = first; axis < last; ++axis) count *= (*this)[axis];
    return count;
  }

  /// The step in elements along `axis`, in dense row-major order.
  std::int64_t stride(int axis) const { return product(axis + 1, rank()); }
};

/// A set of axes.
struct Axes {
  std::uint32_t bits = 0;

  static Axes all(int rank) { return {(std::uint32_t{1} << rank) - 1}; }
  static Axes only(int axis) { return {std::uint32_t{1} << axis}; }

  bool has(int axis) const { return ((bits >> axis) & 1) != 0; }
  bool empty() const { return bits == 0; }
  void add(int axis) { bits |= std::uint32_t{1} << axis; }
  Axes& operator|=(Axes other) {
    bits |= other.bits;
    return *this;
  }
  /// Whether the two sets share an axis.
  bool meets(Axes other) const { return (bits & other.bits) != 0; }
  bool operator==(const Axes&) const = default;
};

/// Returns text such as "[2, 3]".
std::string to_string(const Shape& shape);

}  // namespace jute
