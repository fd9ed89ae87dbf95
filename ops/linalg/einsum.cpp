#include "ops/linalg/einsum.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <limits>
#include <string>
#include <tuple>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/linalg/matmul.h"
#include "ops/reduce/reduce.h"

namespace jute {
namespace {

/// A letter for each axis. The axes under "..." are numbered from the last, as the characters 1, 2 and so on.
using Labels = std::string;

/// With fewer rows, columns or terms than this, a fused loop does as well as a matmul.
constexpr std::int64_t kLeastMatmulSize = 4;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Returns the labels that meet `condition`, in order and each once.
Labels distinct_if(const Labels& labels, const auto& condition) {
  Labels chosen;
  for (const char label : labels) {
    if (!has(chosen, label) && condition(label)) chosen += label;
  }
  return chosen;
}

Labels unnamed_labels(int count) {
  Labels labels;
  for (; count > 0; --count) labels += static_cast<char>(count);
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
};

/// Checks `term`, and replaces its "..." by as many labels as `unnamed(number of letters)` returns.
Labels read_term(std::string_view equation, std::string term, const auto& unnamed) {
  const std::size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  if (!std::ranges::all_of(term, [](unsigned char c) { return c < 128 && std::isalpha(c) != 0; })) {
    refuse("einsum", "each term of \"{}\" may hold only letters and one \"...\"", equation);
  }
  if (dots != std::string::npos) term.insert(dots, unnamed_labels(unnamed(static_cast<int>(term.size()))));
  return term;
}

Equation parse(std::string_view equation, std::span<const Var> operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const std::size_t arrow = text.find("->");
  const std::string left = text.substr(0, arrow) + ',';
  if (const std::size_t terms = std::ranges::count(left, ','); terms != operands.size()) {
    refuse("einsum", "\"{}\" has {} terms, but there are {} operands", equation, terms, operands.size());
  }

  Equation parsed;
  Labels all;
  int most_unnamed = 0;
  for (std::size_t start = 0; const Var& operand : operands) {
    const std::string term = left.substr(start, left.find(',', start) - start);
    start += term.size() + 1;
    const Labels labels = read_term(equation, term, [&](int letters) {
      most_unnamed = std::max(most_unnamed, operand.rank() - letters);
      return operand.rank() - letters;
    });
    if (std::ssize(labels) != operand.rank() && !(labels.empty() && operand.shape() == Shape{1})) {
      refuse("einsum", "the term \"{}\" does not fit operand {}, of shape {}", term, parsed.inputs.size(),
             to_string(operand.shape()));
    }
    all += parsed.inputs.emplace_back(labels);
  }

  if (arrow == std::string::npos) {
    Labels once = distinct_if(all, [&](char label) { return label >= 'A' && std::ranges::count(all, label) == 1; });
    std::ranges::sort(once);
    parsed.output = unnamed_labels(most_unnamed) + once;
  } else {
    parsed.output = read_term(equation, text.substr(arrow + 2), [&](int /*letters*/) { return most_unnamed; });
  }
  if (distinct_if(parsed.output, [&](char label) { return has(all, label); }) != parsed.output) {
    refuse("einsum", "each letter of the result of \"{}\" must stand there once, and in some operand", equation);
  }
  return parsed;
}

/// Sums of bools and narrow integers are taken in int32.
Var widened(const Var& x) { return is_inexact(x.dtype()) ? x : cast(x, accumulator_type(x.dtype())); }

/// An operand or a partial result.
struct Factor {
  Var value;
  Labels labels;
};

class Einsum {
 public:
  Einsum(const Equation& equation, std::span<const Var> operands) : output_(equation.output) {
    sizes_.fill(1);
    dtype_ = operands[0].dtype();
    for (std::size_t k = 0; k < operands.size(); ++k) {
      dtype_ = promote(dtype_, operands[k].dtype());
      for (int axis = 0; const char label : equation.inputs[k]) note_size(label, operands[k].shape()[axis++], k);
    }
    for (std::size_t k = 0; k < operands.size(); ++k) {
      // An axis of size 1 broadcasts, so it needs no label. A repeated label picks a diagonal.
      const Labels& labels = equation.inputs[k];
      Labels varying;
      for (int axis = 0; axis < std::ssize(labels); ++axis) {
        if (operands[k].shape()[axis] != 1 && !has(varying, labels[axis])) varying += labels[axis];
      }
      factors_.push_back({arranged({cast(operands[k], dtype_), labels}, varying), varying});
    }
  }

  Var result() && {
    for (std::size_t k = 0; k < factors_.size(); ++k) factors_[k] = summed(factors_[k], needed_besides(k, k));
    while (factors_.size() > 1) {
      const auto [first, second] = cheapest_pair();
      factors_[first] = contract_pair(factors_[first], factors_[second], needed_besides(first, second));
      factors_.erase(factors_.begin() + static_cast<std::ptrdiff_t>(second));
    }
    return arranged(factors_[0], output_);
  }

 private:
  void note_size(char label, std::int64_t size, std::size_t operand) {
    std::int64_t& known = sizes_[label];
    if (size != 1 && known != 1 && size != known) {
      refuse("einsum", "{} has size {} in operand {}, but size {} before",
             label < 'A' ? "an axis under \"...\"" : std::string{'"', label, '"'}, size, operand, known);
    }
    if (size != 1) known = size;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_[label]);
    return shape;
  }

  /// The number of elements that `labels` span. It is a double, since it may overflow for a pair that is never chosen.
  double volume(const Labels& labels) const {
    double count = 1;
    for (const char label : labels) count *= static_cast<double>(sizes_[label]);
    return count;
  }

  /// Gives the factor one axis for each label of `order`, with size 1 for a label that it lacks.
  Var arranged(const Factor& factor, const Labels& order) const {
    Shape shape = shape_of(order);
    for (int axis = 0; axis < std::ssize(order); ++axis) {
      if (!has(factor.labels, order[axis])) shape[axis] = 1;
    }
    Point point;
    for (int axis = 0; axis < factor.value.rank(); ++axis) {
      const std::int64_t size = factor.value.shape()[axis];
      point.push_back(size == 1 ? Index() : Index::coordinate(static_cast<int>(order.find(factor.labels[axis])), size));
    }
    const Labels moving = distinct_if(factor.labels, [&](char label) { return sizes_[label] != 1; });
    const bool keeps_order = moving == distinct_if(order, [&](char label) { return has(moving, label); });
    return keeps_order && shape.numel() == factor.value.numel()
               ? node::reshape(factor.value, shape)
               : node::reindex(factor.value, shape, {{std::move(point)}});
  }

  /// Returns the labels of the output and of all factors but these two. Any other label can be summed away.
  Labels needed_besides(std::size_t first, std::size_t second) const {
    Labels needed = output_;
    for (std::size_t k = 0; k < factors_.size(); ++k) {
      if (k != first && k != second) needed += factors_[k].labels;
    }
    return needed;
  }

  /// Chooses the next pair to contract. It prefers a pair that shares a label, then the one that shrinks the total size
  /// most, then the one with the fewest multiplications.
  std::pair<std::size_t, std::size_t> cheapest_pair() const {
    std::tuple best{true, std::numeric_limits<double>::infinity(), 0.0, std::size_t{0}, std::size_t{1}};
    for (std::size_t first = 0; first < factors_.size(); ++first) {
      for (std::size_t second = first + 1; second < factors_.size(); ++second) {
        const Labels &a = factors_[first].labels, &b = factors_[second].labels, needed = needed_besides(first, second);
        const Labels both = distinct_if(a + b, [](char /*label*/) { return true; });
        const double left = volume(distinct_if(both, [&](char label) { return has(needed, label); }));
        best = std::min(
            best, {both.size() == a.size() + b.size(), left - volume(a) - volume(b), volume(both), first, second});
      }
    }
    return {std::get<3>(best), std::get<4>(best)};
  }

  Factor summed(const Factor& factor, const Labels& needed) const {
    Dims axes;
    for (int axis = 0; axis < std::ssize(factor.labels); ++axis) {
      if (!has(needed, factor.labels[axis])) axes.push_back(axis);
    }
    if (axes.empty()) return factor;
    return {sum(widened(factor.value), axes),
            distinct_if(factor.labels, [&](char label) { return has(needed, label); })};
  }

  Factor contract_pair(const Factor& a, const Factor& b, const Labels& needed) const {
    const Labels batch = distinct_if(a.labels, [&](char label) { return has(b.labels, label) && has(needed, label); });
    const Labels depth = distinct_if(a.labels, [&](char label) { return !has(needed, label); });
    const Labels rows = distinct_if(a.labels, [&](char label) { return !has(b.labels, label); });
    const Labels columns = distinct_if(b.labels, [&](char label) { return !has(a.labels, label); });
    if (std::min({volume(rows), volume(columns), volume(depth)}) < kLeastMatmulSize) {
      const Labels all = a.labels + columns;
      const Dtype wide = depth.empty() ? dtype_ : accumulator_type(dtype_);
      const Factor sum = summed({cast(arranged(a, all), wide) * cast(arranged(b, all), wide), all}, needed);
      return {is_float(dtype_) ? cast(sum.value, dtype_) : sum.value, sum.labels};
    }
    const auto as_matrices = [&](const Factor& factor, const Labels& down, const Labels& across) {
      Shape shape = shape_of(batch);
      shape.append(Shape{shape_of(down).numel(), shape_of(across).numel()});
      return widened(node::reshape(arranged(factor, batch + down + across), shape));
    };
    const Labels labels = batch + rows + columns;
    return {node::reshape(matmul(as_matrices(a, rows, depth), as_matrices(b, depth, columns)), shape_of(labels)),
            labels};
  }

  std::array<std::int64_t, 128> sizes_{};
  Dtype dtype_;
  Labels output_;
  std::vector<Factor> factors_;
};

}  // namespace

Var einsum(std::string_view equation, std::span<const Var> operands) {
  return Einsum(parse(equation, operands), operands).result();
}

}  // namespace jute
