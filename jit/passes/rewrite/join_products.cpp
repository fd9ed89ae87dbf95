#include "jit/passes/rewrite/join_products.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "jit/ir/operation_count.h"
#include "jit/ir/points.h"

namespace jute::jit {
namespace {

/// In a deeper product, the arithmetic hides the cost of a pass over the result.
constexpr std::int64_t kShallow = 128;
constexpr std::int64_t kMostDepth = 1024;
/// The operands that wait for the last term have at most this many elements, or as many as the result.
constexpr std::int64_t kFewElements = std::int64_t{1} << 20;
/// A matmul with fewer rows or columns has a quicker method, which does not pack its operands.
constexpr std::int64_t kFewestRows = 12;

/// A matmul that only one sum reads, perhaps through transposes.
struct Product {
  ValueId matmul;
  /// The sum's operand.
  ValueId term;
  /// The point of the matmul, as a function of the term's coordinates.
  Point point;
};

class Joiner {
 public:
  explicit Joiner(Program& program) : program_(program), reads_(program.size()), replacement_(program.size()) {
    std::iota(replacement_.begin(), replacement_.end(), 0);
    for (const Value& value : program.values) {
      for (const ValueId operand : value.operands) ++reads_[operand];
    }
  }

  /// Returns whether it changed the Program.
  bool run() {
    bool changed = false;
    for (ValueId id = 0; id < program_.size(); ++id) {
      for (ValueId& operand : program_[id].operands) operand = replacement_[operand];
      if (is_sum(id)) changed |= join(id, 0) || join(id, 1);
    }
    return changed;
  }

 private:
  /// Whether one user alone sees the value, so that it may be changed.
  bool is_private(ValueId id) const { return reads_[id] == 1 && !program_[id].kept; }

  bool is_sum(ValueId id) const {
    const Value& value = program_[id];
    return value.kind() == Kind::elementwise && value.operation.prim == Prim::add && !is_half(value.dtype) &&
           std::ranges::all_of(value.operands, [&](ValueId term) { return program_[term].shape == value.shape; });
  }

  /// Returns the point of the source that `value` copies at `point`, if `value` is a reshape or a matrix's transpose.
  std::optional<Point> source_point(const Value& value, const Point& point) const {
    const Shape& source = program_[value.operands[0]].shape;
    if (value.kind() == Kind::reshape) return reshaped(point, value.shape, source);
    if (value.shape.rank() != 2 || source != Shape{value.shape[1], value.shape[0]}) return std::nullopt;
    const Point own = coordinates_of(value.shape);
    const IndexMap& map = value.operation.map();
    if (!map.bounds.empty() || map.point != Point{own[1], own[0]}) return std::nullopt;
    return Point{point[1], point[0]};
  }

  std::optional<Product> product_in(ValueId term) const {
    constexpr int kMostViews = 4;
    std::optional<Point> point;
    ValueId id = term;
    for (int views = 0; views <= kMostViews && is_private(id); ++views) {
      const Value& value = program_[id];
      if (value.kind() != Kind::matmul && value.kind() != Kind::reshape && value.kind() != Kind::reindex) break;
      if (id == term) point = coordinates_of(value.shape);
      if (!point) break;
      if (value.kind() == Kind::matmul) {
        return is_shallow(value) ? std::optional(Product{id, term, *point}) : std::nullopt;
      }
      point = source_point(value, *point);
      id = value.operands[0];
    }
    return std::nullopt;
  }

  bool is_shallow(const Value& matmul) const {
    return matmul.shape.rank() == 2 && std::min(matmul.shape[0], matmul.shape[1]) >= kFewestRows &&
           program_[matmul.operands.back()].shape[0] <= kShallow;
  }

  /// Joins the product at operand `position` of `sum` with the other operand, or with a product among the terms of that
  /// operand. Returns whether it could.
  bool join(ValueId sum, int position) {
    const std::optional<Product> own = product_in(program_[sum].operands[position]);
    const ValueId other = program_[sum].operands[1 - position];
    if (!own) return false;
    if (const auto term = absorb(*own, product_in(other))) {
      program_[sum].operation = {.kind = Kind::reshape};
      program_[sum].operands = {*term};
      if (!program_[sum].kept) {
        replacement_[sum] = *term;
        reads_[*term] = reads_[sum];
      }
      return true;
    }
    if (!is_private(other) || !is_sum(other)) return false;
    for (const int inner : {0, 1}) {
      if (const auto term = absorb(*own, product_in(program_[other].operands[inner]))) {
        program_[sum].operands = {program_[other].operands[1 - inner], *term};
        return true;
      }
    }
    return false;
  }

  /// Gives the later matmul the earlier one's operands too, and returns the later one's term.
  std::optional<ValueId> absorb(const Product& one, const std::optional<Product>& other) {
    if (!other) return std::nullopt;
    const auto [first, second] = one.matmul < other->matmul ? std::pair(&one, &*other) : std::pair(&*other, &one);
    const Value& earlier = program_[first->matmul];
    Value& later = program_[second->matmul];
    if (earlier.shape != later.shape || first->point != second->point) return std::nullopt;
    const std::int64_t affordable = std::max(kFewElements, later.shape.numel()) / (later.shape[0] + later.shape[1]);
    if (depth_of(program_, earlier) + depth_of(program_, later) > std::min(kMostDepth, affordable)) return std::nullopt;
    SmallVector<ValueId, 3> operands = earlier.operands;
    operands.append(later.operands);
    later.operands = std::move(operands);
    return second->term;
  }

  Program& program_;
  std::vector<int> reads_;
  /// By value: what its users read instead. A sum of two products is replaced by the joined product.
  std::vector<ValueId> replacement_;
};

}  // namespace

Simplified join_products(Simplified simplified) {
  return Joiner(simplified.program).run() ? without_dead_values(std::move(simplified)) : simplified;
}

}  // namespace jute::jit
