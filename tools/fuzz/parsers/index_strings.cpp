// An index string is refused with a ValueError, or gives a Program that can be planned. What stays an Index has the
// values that C would compute.
#include <optional>

#include "ops/core/creation.h"
#include "ops/index/index_parser.h"
#include "ops/index/index_values.h"
#include "ops/index/reindex.h"
#include "runtime/sync/sync.h"
#include "tools/fuzz/parsers/plans.h"
#include "tools/fuzz/parsers/target.h"
#include "tools/fuzz/parsers/word_mutator.h"

namespace jute::fuzz {
namespace {

using Wide = __int128;
constexpr int kRows = 6, kColumns = 7;

/// An Index, and its value at each point of the loop.
struct Checked {
  Index index;
  std::vector<Wide> values;
};

/// Nothing where C has no answer, or for an operator that never gives a plain Index.
std::optional<Wide> in_c(std::string_view symbol, Wide a, Wide b) {
  if (symbol == "+") return a + b;
  if (symbol == "-") return a - b;
  if (symbol == "*") return a * b;
  if ((symbol == "/" || symbol == "%") && b != 0) return symbol == "/" ? a / b : a % b;
  if ((symbol == "<<" || symbol == ">>") && b >= 0 && b < 64) return symbol == "<<" ? a << b : a >> b;
  return std::nullopt;
}

Checked with_values(const Index& index) {
  Checked checked{index, {}};
  for (int point = 0; point < kRows * kColumns; ++point) {
    const auto coordinate = [&](const Atom& atom) { return Index(atom.id == 0 ? point / kColumns : point % kColumns); };
    checked.values.push_back(index.substitute(coordinate).constant());
  }
  return checked;
}

/// Stops at the first step that is more than arithmetic on integers, i0 and i1, or that overflows.
void compare_with_c(const IndexExpression& expression) {
  const Shape loop{kRows, kColumns};
  IndexArithmetic arithmetic(loop);
  std::vector<Checked> stack;
  for (const IndexStep& step : expression.steps) {
    if (step.kind == IndexStep::Kind::integer) {
      stack.push_back(with_values(step.integer));
      continue;
    }
    if (step.kind == IndexStep::Kind::name && (step.word == "i0" || step.word == "i1")) {
      stack.push_back(with_values(coordinates_of(loop)[step.word[1] - '0']));
      continue;
    }
    if (step.kind != IndexStep::Kind::infix && step.kind != IndexStep::Kind::prefix) return;
    const Checked a = step.arity == 2 ? stack.end()[-2] : with_values(0), b = stack.back();
    const auto value =
        step.arity == 2 ? arithmetic.infix(step.word, a.index, b.index) : arithmetic.prefix(step.word, b.index);
    const Index* index = value ? std::get_if<Index>(&*value) : nullptr;
    if (index == nullptr || index->mentions([](const Atom& atom) { return atom.kind == Atom::Kind::data; })) return;
    stack.resize(stack.size() - step.arity);
    const Checked& result = stack.emplace_back(with_values(*index));
    const Range range = index->range();
    for (std::size_t point = 0; point < a.values.size(); ++point) {
      const std::optional<Wide> wanted = in_c(step.word, a.values[point], b.values[point]);
      if (!wanted || *wanted < INT64_MIN || *wanted > INT64_MAX) return;
      ensure(result.values[point] == *wanted, "an Index has C's values");
      ensure(!range.bounded() || (range.low <= *wanted && *wanted <= range.high), "an Index stays in its range");
    }
  }
}

}  // namespace

void try_input(std::string_view input) {
  sync({});  // Or the nodes of many inputs would add up to a flush, which compiles.
  const std::string text(input);
  const Var x = array(std::vector<float>(20), Shape{4, 5}), y = array(std::vector<float>(42), Shape{kRows, kColumns});
  const std::vector extras{array(std::vector<int>(6)), array(std::vector<float>(6), Shape{2, 3})};
  Var result;
  try {
    compare_with_c(*parse_index("reindex", text));
    // The length picks the use, so that every seed is a plain string.
    switch (text.size() % 4) {
      case 0: result = reindex(x, y.shape(), {"i0", "i1"}, 0, {text}, extras); break;
      case 1: result = reindex(x, y.shape(), {text, "i1"}, 0, {}, extras); break;
      case 2: result = reindex_reduce(y, "add", x.shape(), {"i0", text}, {}, extras); break;
      default: result = reindex_reduce(y, "void", x.shape(), {text, "i1"}, {text}, extras);
    }
  } catch (const ValueError&) {
    return;
  }
  plan_everywhere(program_of({&result, 1}));
}

}  // namespace jute::fuzz
