#include "ops/index/reindex.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "ops/base/checks.h"
#include "ops/base/combine.h"
#include "ops/core/creation.h"
#include "ops/heavy/recognize_contraction.h"
#include "ops/index/index_parser.h"
#include "ops/index/index_values.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// If `name` starts with `prefix` and a number under `limit`, removes both from it and returns the number.
std::optional<int> take_numbered(std::string_view& name, std::string_view prefix, std::int64_t limit) {
  if (!name.starts_with(prefix)) return std::nullopt;
  int number = 0;
  const auto [end, error] = std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (error != std::errc{} || number >= limit) return std::nullopt;
  name.remove_prefix(end - name.data());
  return number;
}

std::optional<int> numbered(std::string_view name, std::string_view prefix, std::int64_t limit) {
  const std::optional<int> number = take_numbered(name, prefix, limit);
  return name.empty() ? number : std::nullopt;
}

/// Returns the value of a name such as shape0 or stride1 for `shape`.
std::optional<Index> size_named(std::string_view name, const Shape& shape) {
  if (const auto axis = numbered(name, "shape", shape.rank())) return shape[*axis];
  if (const auto axis = numbered(name, "stride", shape.rank())) return shape.stride(*axis);
  return std::nullopt;
}

/// Evaluates the index strings and conditions of one call, and resolves the names in them.
class StringEvaluator {
 public:
  /// `x` is the Var that `@x` reads, or no Var if that is not allowed.
  StringEvaluator(std::string_view op, const Shape& loop, const Shape& indexed, const Var& x,
                  std::span<const Var> extras)
      : op_(op), loop_(loop), indexed_(indexed), x_(x), extras_(extras), arithmetic_(loop) {}

  void define(std::string_view name, Index value) { defined_.emplace_back(name, std::move(value)); }

  IndexArithmetic& arithmetic() { return arithmetic_; }

  const Point& evaluate_point(const std::vector<std::string>& indexes) {
    if (std::ssize(indexes) != indexed_.rank()) {
      refuse(op_, "there are {} index strings; expected one for each axis of shape {}", indexes.size(),
             to_string(indexed_));
    }
    for (const std::string& text : indexes) point_.push_back(arithmetic_.integer(evaluate(text)));
    return point_;
  }

  /// Returns where any of the conditions holds, or no Var if there are none.
  Var evaluate_conditions(const std::vector<std::string>& conditions) {
    Var overflows;
    for (const std::string& text : conditions) {
      const Var holds = arithmetic_.truth(evaluate(text));
      overflows = overflows.defined() ? overflows | holds : holds;
    }
    return overflows;
  }

 private:
  IndexValue evaluate(const std::string& text) {
    const auto expression = parse_index(op_, text);
    std::vector<IndexValue> stack;
    for (const IndexStep& step : expression->steps) {
      std::optional<IndexValue> value = apply(step, std::span(stack).last(step.arity));
      if (!value) refuse_index(op_, text, step.column, problem_with(step));
      stack.resize(stack.size() - step.arity);
      stack.push_back(std::move(*value));
    }
    return std::move(stack.back());
  }

  std::optional<IndexValue> apply(const IndexStep& step, std::span<const IndexValue> operands) {
    using enum IndexStep::Kind;
    switch (step.kind) {
      case integer: return Index(step.integer);
      case real: return constant(step.real, Dtype::float64);
      case single: return constant(step.real, Dtype::float32);
      case name: return resolve(step.word);
      case element: return read_element(step.word, operands);
      case call: return arithmetic_.call(step.word, operands);
      case prefix: return arithmetic_.prefix(step.word, operands[0]);
      case infix: return arithmetic_.infix(step.word, operands[0], operands[1]);
      case conditional: return arithmetic_.conditional(operands[0], operands[1], operands[2]);
    }
    return std::nullopt;
  }

  std::optional<Index> resolve(std::string_view name) const {
    for (const auto& [known, value] : defined_) {
      if (known == name) return value;
    }
    if (name == "true" || name == "false") return name == "true" ? 1 : 0;
    if (const auto axis = numbered(name, "i", loop_.rank())) return Index::coordinate(*axis, loop_[*axis]);
    if (const auto axis = numbered(name, "xid", std::ssize(point_))) return point_[*axis];
    if (name.starts_with('x')) return size_named(name.substr(1), indexed_);
    if (name.starts_with('y')) return size_named(name.substr(1), loop_);
    for (const std::string_view prefix : {"extras", "e"}) {
      if (const auto extra = take_numbered(name, prefix, std::ssize(extras_))) {
        return size_named(name, extras_[*extra].shape());
      }
    }
    return std::nullopt;
  }

  const Var* array_named(std::string_view name) const {
    if (name == "x" && x_.defined()) return &x_;
    const auto extra = numbered(name, "e", std::ssize(extras_));
    return extra ? &extras_[*extra] : nullptr;
  }

  std::optional<IndexValue> read_element(std::string_view name, std::span<const IndexValue> subscripts) {
    const Var* array = array_named(name);
    if (array == nullptr || array->rank() != std::ssize(subscripts)) return std::nullopt;
    Point point;
    for (const IndexValue& subscript : subscripts) point.push_back(arithmetic_.integer(subscript));
    return arithmetic_.element(*array, point);
  }

  std::string problem_with(const IndexStep& step) const {
    using enum IndexStep::Kind;
    const Var* array = array_named(step.word);
    switch (step.kind) {
      case name:
        return fmt::format("'{}' is unknown, with y of shape {}, x of shape {} and {} extras", step.word,
                           to_string(loop_), to_string(indexed_), extras_.size());
      case element:
        if (array == nullptr) return fmt::format("'@{}' is unknown, with {} extras", step.word, extras_.size());
        return fmt::format("'@{}' has shape {} but gets {} subscripts", step.word, to_string(array->shape()),
                           step.arity);
      case call: return fmt::format("there is no function '{}' of {} arguments", step.word, step.arity);
      default:
        if (step.word == "/") return "the divisor is 0";
        return fmt::format("'{}' takes integers{}", step.word, step.word == "%" ? ", and a divisor that is not 0" : "");
    }
  }

  std::string_view op_;
  const Shape &loop_, &indexed_;
  const Var& x_;
  std::span<const Var> extras_;
  IndexArithmetic arithmetic_;
  Point point_;
  std::vector<std::pair<std::string_view, Index>> defined_;
};

Var reindexed(std::string_view op, const Var& x, const Shape& shape, const std::vector<std::string>& indexes,
              const Scalar& overflow_value, const std::vector<std::string>& conditions, std::span<const Var> extras) {
  const GraphLock lock;
  StringEvaluator strings(op, shape, x.shape(), x, extras);
  const Point point = strings.evaluate_point(indexes);
  const Var overflows = strings.evaluate_conditions(conditions), fill = as_var(op, overflow_value, x.dtype());
  const Var result = node::reindex(x, shape, strings.arithmetic().access({point}), fill);
  return overflows.defined() ? where(overflows, fill, result) : result;
}

/// Returns the value of a cell that no element is scattered to.
Var untouched(Combine combine, Dtype dtype) {
  if (combine == Combine::assign || is_complex(dtype)) return constant(0, dtype);
  if (combine != Combine::maximum && combine != Combine::minimum) return identity(combine, dtype);
  if (dtype == Dtype::boolean) return constant(combine == Combine::minimum, dtype);
  // Subtracting 1 from an infinity's bits gives the finite float next to it.
  return record_scalar(dtype, identity_of(combine, dtype) - (is_float(dtype) ? 1 : 0));
}

/// Sums y along the axes that `access` ignores, if that sum is a matmul or a convolution. Otherwise it returns y.
Var contracted_if_possible(const Var& y, const Access& access) {
  Axes ignored;
  for (int axis = 0; axis < y.rank() && access.data.empty(); ++axis) {
    if (std::ranges::none_of(access.map.point, [&](const Index& index) { return index.mentions(axis); })) {
      ignored.add(axis);
    }
  }
  const Var total = recognize_contraction(y, ignored, KeepDims::yes);
  return total.defined() ? total : y;
}

}  // namespace

Var reindex(const Var& x, const Shape& shape, const std::vector<std::string>& indexes, Scalar overflow_value,
            const std::vector<std::string>& overflow_conditions, std::span<const Var> extras) {
  return reindexed("reindex", x, checked_shape("reindex", shape), indexes, overflow_value, overflow_conditions, extras);
}

Var reindex_var(const Var& x, std::span<const Var> indexes, Scalar overflow_value,
                const std::vector<std::string>& overflow_conditions) {
  if (std::ssize(indexes) != x.rank()) {
    refuse("reindex_var", "there are {} index Vars; expected one for each axis of shape {}", indexes.size(),
           to_string(x.shape()));
  }
  Shape common;
  for (const Var& index : indexes) common = checked_broadcast("reindex_var", common, index.shape());
  const Shape shape = common.empty() ? Shape{1} : common;
  std::string coordinates = "i0";
  for (int axis = 1; axis < shape.rank(); ++axis) coordinates += fmt::format(",i{}", axis);
  std::vector<Var> extras;
  std::vector<std::string> strings;
  for (const Var& index : indexes) {
    strings.push_back(fmt::format("@e{}({})", extras.size(), coordinates));
    extras.push_back(node::broadcast(index, shape));
  }
  return node::reshape(reindexed("reindex_var", x, shape, strings, overflow_value, overflow_conditions, extras),
                       common);
}

Var reindex_reduce(const Var& y, std::string_view op, const Shape& shape, const std::vector<std::string>& indexes,
                   const std::vector<std::string>& overflow_conditions, std::span<const Var> extras) {
  constexpr std::string_view kOp = "reindex_reduce";
  const auto [combine, logical] = checked_combine(kOp, op, y.dtype());
  const Shape cells = checked_shape(kOp, shape);
  const GraphLock lock;
  const Var no_x;
  StringEvaluator strings(kOp, y.shape(), cells, no_x, extras);
  IndexMap map{strings.evaluate_point(indexes)};
  const Var overflows = strings.evaluate_conditions(overflow_conditions);

  Var source = logical ? cast(y, Dtype::boolean) : y;
  const Var base = untouched(combine, source.dtype());
  if (overflows.defined() && combine == Combine::assign) {
    map.bounds.push_back({strings.arithmetic().integer(overflows), 1});
  } else if (overflows.defined()) {
    source = where(overflows, base, source);
  }
  Access access = strings.arithmetic().access(std::move(map));
  if (combine == Combine::add) source = contracted_if_possible(source, access);
  return cast(node::reindex_reduce(source, base, cells, std::move(access), combine), y.dtype());
}

Var candidate(const Var& x, const std::string& fail_condition, Dtype dtype) {
  require_axes("candidate", "x", x);
  // The pairs are tested for a block of indices at a time, which bounds the memory.
  constexpr std::int64_t kPairs = 1 << 22;
  const std::int64_t count = x.shape()[0], block = kPairs / std::max<std::int64_t>(count, 1) + 1;
  std::vector<std::int64_t> chosen;
  for (std::int64_t start = 0; start < count; start += block) {
    const std::int64_t end = std::min(start + block, count);
    const Shape pairs{end - start, end};
    StringEvaluator strings("candidate", pairs, x.shape(), x, {});
    strings.define("i", Index::coordinate(0, pairs[0]) + start);
    strings.define("j", Index::coordinate(1, pairs[1]));
    const auto failures = read(node::broadcast(strings.evaluate_conditions({fail_condition}), pairs));
    for (std::int64_t i = start; i < end; ++i) {
      const bool* fails = static_cast<const bool*>(failures.get()) + (i - start) * end;
      if (std::ranges::none_of(chosen, [&](std::int64_t j) { return fails[j]; })) chosen.push_back(i);
    }
  }
  return cast(array(chosen), dtype);
}

}  // namespace jute
