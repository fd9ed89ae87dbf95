/// C's arithmetic over the places of a loop, for `reindex`'s strings.
///
/// What is quasi-affine stays an Index, which the compiler can simplify and invert. All else is computed by ordinary
/// nodes, each in the smallest shape that broadcasts to the loop, and comes back into the Index as a data atom.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/core/nodes.h"

namespace jute {

/// An integer, or a Var of bools, float32 or float64.
using IndexValue = std::variant<Index, Var>;

class IndexArithmetic {
 public:
  explicit IndexArithmetic(const Shape& loop) : loop_(loop) {}

  /// C's conversions. Floats are cut towards zero.
  Index integer(const IndexValue& value);
  Var real(const IndexValue& value, Dtype dtype) const;
  Var truth(const IndexValue& value) const;

  /// C's operators and the functions of <cmath>, by name. Nothing, if it does not exist for such operands.
  std::optional<IndexValue> prefix(std::string_view symbol, const IndexValue& a);
  std::optional<IndexValue> infix(std::string_view symbol, const IndexValue& a, const IndexValue& b);
  std::optional<IndexValue> call(std::string_view function, std::span<const IndexValue> arguments);
  IndexValue conditional(const IndexValue& condition, const IndexValue& yes, const IndexValue& no);

  /// source[point], or 0 out of range.
  IndexValue element(const Var& source, const Point& point);

  /// `map` with just the data that it reads.
  Access access(IndexMap map) const;

 private:
  /// An Index whose values are those of an integer Var, in `range`.
  Index atom(const Var& values, Range range);
  /// The values of an Index. With no dtype, in int32 if that provably holds them.
  Var computed(const Index& index) const;
  Var computed(const Index& index, Dtype dtype) const;
  Var computed(const Atom& atom, Dtype dtype) const;

  /// `function` of two integers, where all three are in `range`'s dtype or a wider one.
  template <class Function>
  Index computed_by(Function function, const Index& a, const Index& b, Range range);
  Index integer_infix(std::string_view symbol, const Index& a, const Index& b);
  Index divided(const Index& a, const Index& b, bool remainder);

  Shape loop_;
  std::vector<Var> data_;
};

}  // namespace jute
