/// The loop IR: a scheduled kernel as data. Source is printed from it once, at the end.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace jute::jit {

/// A variable, or a pattern such as "min({0}, {1})" with its operands.
struct Code {
  static constexpr int kNoVariable = -1;

  std::string pattern;
  std::vector<Code> operands = {};
  int variable = kNoVariable;
};

template <class... Operands>
Code code(std::string_view pattern, Operands&&... operands) {
  Code result{std::string(pattern)};
  result.operands.reserve(sizeof...(operands));
  (result.operands.push_back(std::forward<Operands>(operands)), ...);
  return result;
}

inline Code literal(std::int64_t value) { return {std::to_string(value)}; }

struct Variable {
  std::string type, name;
  bool is_mutable = false;
};

struct Statement {
  enum class Kind : std::uint8_t {
    define,      ///< `variable` starts as codes[0].
    assign,      ///< `variable` becomes codes[0].
    run,         ///< codes[0], for its effect.
    block,       ///< `body`, under the comment codes[0].
    branch,      ///< `body` if codes[0].
    while_loop,  ///< `body` while codes[0].
    for_loop,    ///< `body` for `variable` from codes[0] up to codes[1] in steps of codes[2].
  };

  Kind kind;
  int variable = Code::kNoVariable;
  std::vector<Code> codes = {};
  std::vector<Statement> body = {};
};

/// A kernel's body.
struct Loops {
  std::vector<Variable> variables;
  std::vector<Statement> body;
  /// The files of codegen_templates/<target>/ that the patterns need, without their extension.
  std::set<std::string_view> preludes;
  /// Whether the compiler must be told to leave each for_loop rolled.
  bool forbids_unrolling = false;
};

/// Throws InternalError for a variable that is used out of scope or changed though constant, and for a pattern that
/// does not fit its operands.
void verify(const Loops& loops);

/// Returns the statements as C++, indented by one level.
std::string to_string(const Loops& loops);

}  // namespace jute::jit
