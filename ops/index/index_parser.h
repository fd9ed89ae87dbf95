/// The syntax of `reindex`'s strings: C expressions over names that only the operator can resolve.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace jute {

/// A node of the syntax tree. It takes its `arity` operands from the steps before it.
struct IndexStep {
  enum class Kind : std::uint8_t {
    integer,      ///< `integer`.
    real,         ///< `real`, a double.
    single,       ///< `real`, a float.
    name,         ///< `word`, such as i0.
    element,      ///< `@word(...)`.
    call,         ///< `word(...)`: a function, or a cast in either spelling.
    prefix,       ///< The operator `word` before one operand.
    infix,        ///< The operator `word` between two.
    conditional,  ///< `?:`.
  };

  Kind kind;
  /// Where it stands in the text.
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

/// Each text is parsed once. Length and nesting are bounded. Throws ValueError, led by `op`.
std::shared_ptr<const IndexExpression> parse_index(std::string_view op, const std::string& text);

/// Throws ValueError that quotes `text` and names the place.
[[noreturn]] void refuse_index(std::string_view op, std::string_view text, std::size_t column,
                               std::string_view problem);

}  // namespace jute
