/// Evaluates the C arithmetic of `reindex`'s strings for all points of a loop at once.
///
/// A quasi-affine expression (sums, and products, quotients and remainders by constants) stays an Index, which the
/// compiler can simplify and invert. Anything else is computed by ordinary nodes, each in the smallest shape that
/// broadcasts to the loop, and the Index reads the result as data.
#pragma once

#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ops/core/nodes.h"

namespace jute {

/// The value of a subexpression: an Index for an integer, or a Var of bool, float32 or float64.
using IndexValue = std::variant<Index, Var>;

class IndexArithmetic {
 public:
  explicit IndexArithmetic(const Shape& loop) : loop_(loop) {}

  /// C's conversions. Floats are truncated towards zero.
  Index integer(const IndexValue& value);
  Var real(const IndexValue& value, Dtype dtype) const;
  Var truth(const IndexValue& value) const;

  /// Apply C's operators and <cmath>'s functions by name. They return nullopt if there is none for such operands.
  std::optional<IndexValue> prefix(std::string_view symbol, const IndexValue& a);
  std::optional<IndexValue> infix(std::string_view symbol, const IndexValue& a, const IndexValue& b);
  std::optional<IndexValue> call(std::string_view function, std::span<const IndexValue> arguments);
  IndexValue conditional(const IndexValue& condition, const IndexValue& yes, const IndexValue& no);

  /// source[point], or 0 out of range.
  IndexValue element(const Var& source, const Point& point);

  /// Pairs `map` with only the data Vars that it reads, renumbered.
  Access access(IndexMap map) const;

 private:
  /// Returns an Index that reads an integer Var whose values lie in `range`.
  Index atom(const Var& values, Range range);
  /// Computes an Index as a Var. With no dtype it uses int32 if that provably holds the values.
  Var computed(const Index& index) const;
  Var computed(const Index& index, Dtype dtype) const;
  Var computed(const Atom& atom, Dtype dtype) const;

  /// Applies `function` to two integers as Vars, in a dtype that holds both of them and the result's `range`.
  template <class Function>
  Index computed_by(Function function, const Index& a, const Index& b, Range range);
  Index integer_infix(std::string_view symbol, const Index& a, const Index& b);
  Index divided(const Index& a, const Index& b, bool remainder);

  Shape loop_;
  std::vector<Var> data_;
};

}  // namespace jute
