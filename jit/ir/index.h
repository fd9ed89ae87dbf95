/// Integer expressions over loop coordinates. They are always kept simplified, with the help of value ranges, so
/// a reshape followed by its inverse leaves no division behind, and `==` finds accesses that are the same.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "jit/ir/shape.h"

namespace jute {

/// From `low` to `high`, both included. Bounds saturate at kUnbounded.
struct Range {
  static constexpr std::int64_t kUnbounded = std::int64_t{1} << 61;

  std::int64_t low = -kUnbounded;
  std::int64_t high = kUnbounded;

  /// Whether every value is a valid index into an axis of `extent`.
  bool within(std::int64_t extent) const { return low >= 0 && high < extent; }
  bool bounded() const { return low > -kUnbounded && high < kUnbounded; }
  bool operator==(const Range&) const = default;
};

/// The smallest range that holds both.
inline Range hull(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

class Index;

/// A variable or a division. An Index is a weighted sum of these.
struct Atom {
  enum class Kind : std::uint8_t {
    coordinate,  ///< Axis `id` of the loop.
    offset,      ///< Argument `id`: known at launch, so that a new slice needs no new plan.
    data,        ///< An element of the integer operand `id`.
    quotient,    ///< `inner` / `id`, rounded down.
    remainder,   ///< `inner` modulo `id`, never negative.
  };

  Kind kind;
  std::int64_t id;
  Range range;
  std::shared_ptr<const Index> inner;

  bool is_coordinate(int axis) const { return kind == Kind::coordinate && id == axis; }
  bool operator==(const Atom& other) const;
};

struct Term {
  Atom atom;
  std::int64_t factor;

  bool operator==(const Term&) const = default;
};

/// A constant plus a sum of terms. Arithmetic wraps at 64 bits; it is exact while range().bounded().
class Index {
 public:
  Index(std::int64_t constant = 0) : constant_(constant) {}  // NOLINT(google-explicit-constructor)
  explicit Index(const Atom& atom);

  /// The caller promises that the variable lies in its range. One with a single possible value becomes a constant.
  static Index coordinate(int axis, std::int64_t extent);
  static Index offset(int argument, Range range);
  static Index data(int operand, Range range = {});

  std::int64_t constant() const { return constant_; }
  std::span<const Term> terms() const { return terms_; }
  bool is_constant() const { return terms_.empty(); }
  Range range() const;
  /// Whether the expression holds a quotient or a remainder.
  bool divides() const;

  /// The factor of coordinate `axis` where it stands alone, outside any division.
  std::int64_t factor_of(int axis) const;

  /// Whether `test` holds for some coordinate, offset or data atom, however deep.
  bool mentions(const std::function<bool(const Atom&)>& test) const;
  bool mentions(int axis) const;

  /// Replaces each coordinate, offset and data atom.
  Index substitute(const std::function<Index(const Atom&)>& replacement) const;

  /// Appends words that are equal only for equal expressions.
  void encode(std::vector<std::int64_t>& words) const;

  bool operator==(const Index&) const = default;
  friend Index operator+(const Index& a, const Index& b);
  friend Index operator*(Index a, std::int64_t factor);
  friend Index operator-(const Index& a, const Index& b) { return a + b * -1; }
  Index& operator+=(const Index& other) { return *this = *this + other; }

  /// Division that rounds down, and its remainder. `divisor` is positive.
  friend Index floor_div(const Index& dividend, std::int64_t divisor);
  friend Index floor_mod(const Index& dividend, std::int64_t divisor);

 private:
  friend struct IndexAlgebra;

  std::int64_t constant_;
  std::vector<Term> terms_;  // Sorted by atom, with no factor of 0.
};

/// An Index for each axis of some shape.
using Point = std::vector<Index>;

/// The point (i0, i1, ...) that runs over `shape`.
Point coordinates_of(const Shape& shape);

/// Converts between a point and its position in row-major order. A position outside the shape gives a point outside it.
Index flatten(const Point& point, const Shape& shape);
Point unflatten(const Index& position, const Shape& shape);

/// Returns text such as "4*i0 + (i1 + p0)/2 + d1", in which i is a coordinate, p an offset and d data.
std::string to_string(const Index& index);

}  // namespace jute
