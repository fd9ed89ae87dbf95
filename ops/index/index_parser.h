/// Parses `reindex`'s index strings, which are C expressions. ops/index/reindex.cpp gives their names a meaning.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace jute {

/// A node of the syntax tree. Its `arity` operands are the results of the steps before it.
struct IndexStep {
  enum class Kind : std::uint8_t {
    integer,      ///< `integer`.
    real,         ///< `real`, a double.
    single,       ///< `real`, a float.
    name,         ///< `word`, such as i0.
    element,      ///< `@word(...)`.
    call,         ///< `word(...)`: a function, or a cast, written int(x) or (int)x.
    prefix,       ///< The operator `word` before one operand.
    infix,        ///< The operator `word` between two.
    conditional,  ///< `?:`.
  };

  Kind kind;
  /// The step's offset in the text, for error messages.
  std::size_t column;
  std::string word = {};
  int arity = 0;
  std::int64_t integer = 0;
  double real = 0;
};

/// A syntax tree in postfix order, so that nothing recurses over it.
struct IndexExpression {
  std::string text;
  std::vector<IndexStep> steps;
};

/// Parses `text`, or finds it in a cache. Throws ValueError, led by `op`, if it is malformed, too long or too deep.
std::shared_ptr<const IndexExpression> parse_index(std::string_view op, const std::string& text);

/// Throws a ValueError that quotes `text` and gives the column of the problem.
[[noreturn]] void refuse_index(std::string_view op, std::string_view text, std::size_t column,
                               std::string_view problem);

}  // namespace jute
