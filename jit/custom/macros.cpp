#include "jit/custom/macros.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

constexpr int kDeepestNesting = 100;

/// An error in a macro. Expander::run adds the line, and throws it as a ValueError.
struct MacroError {
  std::string message;
};

std::string trimmed(const std::string& text) {
  const std::size_t first = text.find_first_not_of(" \t\r");
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(" \t\r") + 1 - first);
}

/// If `name` is an alias with a tensor's suffix, such as `x_shape0`, returns it with the tensor's own name. Otherwise
/// returns `name`.
std::string unaliased(std::string_view name, const MacroScope& scope) {
  const std::size_t split = name.rfind('_');
  const auto alias = split == std::string_view::npos ? scope.aliases.end() : scope.aliases.find(name.substr(0, split));
  if (alias == scope.aliases.end()) return std::string(name);
  const std::string_view suffix = name.substr(split),
                         stem = suffix.substr(0, suffix.find_last_not_of("0123456789") + 1);
  const bool is_member =
      suffix == "_p" || suffix == "_dim" || suffix == "_type" || stem == "_shape" || stem == "_stride";
  return is_member ? alias->second + std::string(suffix) : std::string(name);
}

/// Evaluates C's integer expressions, over the scope's values. Arithmetic wraps.
class Evaluator {
 public:
  Evaluator(std::string_view text, const MacroScope& scope) : text_(text), rest_(text), scope_(scope) {}

  std::int64_t value() && {
    const std::int64_t result = conditional(0);
    if (!take("") || !rest_.empty()) refuse();
    return result;
  }

 private:
  struct Operator {
    std::string_view spelling;
    int precedence;
    std::int64_t (*apply)(std::int64_t, std::int64_t);
  };
  using I = std::int64_t;
  using U = std::uint64_t;

  static I checked_divisor(I a, I b) {
    if (b == 0 || (b == -1 && a == INT64_MIN)) throw MacroError{fmt::format("{} cannot be divided by {}", a, b)};
    return b;
  }

  static const Operator* operator_at(std::string_view text) {
    // An operator comes before any that is a prefix of it.
    static constexpr Operator kOperators[] = {
        {"||", 1, [](I a, I b) -> I { return a != 0 || b != 0; }},
        {"&&", 2, [](I a, I b) -> I { return a != 0 && b != 0; }},
        {"|", 3, [](I a, I b) -> I { return a | b; }},
        {"^", 4, [](I a, I b) -> I { return a ^ b; }},
        {"&", 5, [](I a, I b) -> I { return a & b; }},
        {"==", 6, [](I a, I b) -> I { return a == b; }},
        {"!=", 6, [](I a, I b) -> I { return a != b; }},
        {"<<", 8, [](I a, I b) -> I { return a << (b & 63); }},
        {">>", 8, [](I a, I b) -> I { return a >> (b & 63); }},
        {"<=", 7, [](I a, I b) -> I { return a <= b; }},
        {">=", 7, [](I a, I b) -> I { return a >= b; }},
        {"<", 7, [](I a, I b) -> I { return a < b; }},
        {">", 7, [](I a, I b) -> I { return a > b; }},
        {"+", 9, [](I a, I b) -> I { return static_cast<U>(a) + b; }},
        {"-", 9, [](I a, I b) -> I { return static_cast<U>(a) - b; }},
        {"*", 10, [](I a, I b) -> I { return static_cast<U>(a) * b; }},
        {"/", 10, [](I a, I b) -> I { return a / checked_divisor(a, b); }},
        {"%", 10, [](I a, I b) -> I { return a % checked_divisor(a, b); }},
    };
    const auto* found =
        std::ranges::find_if(kOperators, [&](const Operator& o) { return text.starts_with(o.spelling); });
    return found == std::end(kOperators) ? nullptr : found;
  }

  [[noreturn]] void refuse() const {
    throw MacroError{
        fmt::format("\"{}\" is not an integer that is known before compiling", trimmed(std::string(text_)))};
  }

  bool take(std::string_view spelling) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r"), rest_.size()));
    if (!rest_.starts_with(spelling)) return false;
    rest_.remove_prefix(spelling.size());
    return true;
  }

  I conditional(int depth) {
    const I condition = binary(1, depth);
    if (!take("?")) return condition;
    const I yes = conditional(depth + 1);
    if (!take(":")) refuse();
    const I no = conditional(depth + 1);
    return condition != 0 ? yes : no;
  }

  I binary(int least, int depth) {
    I left = unary(depth);
    for (const Operator* next = nullptr; take("") && (next = operator_at(rest_)) && next->precedence >= least;) {
      take(next->spelling);
      left = next->apply(left, binary(next->precedence + 1, depth));
    }
    return left;
  }

  I unary(int depth) {
    if (depth > kDeepestNesting) throw MacroError{"an expression is nested too deeply"};
    if (take("-")) return static_cast<I>(-static_cast<U>(unary(depth + 1)));
    if (take("+")) return unary(depth + 1);
    if (take("~")) return ~unary(depth + 1);
    if (take("!")) return unary(depth + 1) == 0 ? 1 : 0;
    if (take("(")) {
      const I inner = conditional(depth + 1);
      if (!take(")")) refuse();
      return inner;
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of(" \t\r()?:|&^=!<>+-*/%"));
    take(word);
    if (word == "true" || word == "false") return word == "true" ? 1 : 0;
    const auto named = scope_.values.find(unaliased(word, scope_));
    const std::string_view digits = named == scope_.values.end() ? word : named->second;
    I number = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
    if (error != std::errc() || end != digits.data() + digits.size()) refuse();
    return number;
  }

  std::string_view text_, rest_;
  const MacroScope& scope_;
};

class Expander {
 public:
  Expander(MacroScope& scope, std::int64_t most_work) : scope_(scope), work_left_(most_work) {}

  std::string run(Tokens tokens, std::string_view name) && {
    try {
      expand(tokens);
    } catch (const MacroError& error) {
      throw ValueError(fmt::format("{}:{}: error: {}", name, macro_line_, error.message));
    }
    return std::move(output_);
  }

 private:
  using Arguments = std::vector<Tokens>;

  /// Counts work, and stops an expansion that has grown too large.
  void spend(std::size_t work) {
    work_left_ -= static_cast<std::int64_t>(work);
    if (work_left_ < 0) throw MacroError{"the macros expand to too much text"};
  }

  void write(std::string_view text) {
    spend(text.size());
    output_ += text;
    output_line_ += static_cast<int>(std::ranges::count(text, '\n'));
  }

  void copy(const Token& token) {
    if (token.kind == Token::Kind::name) return write(unaliased(token.text, scope_));
    if (token.is_blank() && on_one_line_) return write(" ");
    write(token.text);
    // A macro has dropped or repeated some lines.
    if (token.kind == Token::Kind::newline && output_line_ != token.line + 1) {
      write(fmt::format("#line {}\n", token.line + 1));
      output_line_ = token.line + 1;
    }
  }

  void expand(Tokens tokens) {
    if (++depth_ > kDeepestNesting) throw MacroError{"the macros are nested too deeply"};
    spend(tokens.size() + 1);
    for (std::size_t position = 0; position < tokens.size();) {
      if (tokens[position] == "@") {
        macro_line_ = tokens[position].line;
        position += 1 + expand_macro(tokens.subspan(position + 1));
      } else {
        copy(tokens[position++]);
      }
    }
    --depth_;
  }

  /// Returns the expansion of `tokens` on one line, and leaves the output as it is.
  std::string expanded(Tokens tokens) {
    std::string outer = std::exchange(output_, {});
    const bool was_on_one_line = std::exchange(on_one_line_, true);
    expand(tokens);
    on_one_line_ = was_on_one_line;
    return trimmed(std::exchange(output_, std::move(outer)));
  }

  std::int64_t evaluated(Tokens tokens) {
    const std::string text = expanded(tokens);
    return Evaluator(text, scope_).value();
  }

  /// Expands the macro whose "@" comes just before `rest`. Returns how many tokens of `rest` it consumed.
  std::size_t expand_macro(Tokens rest) {
    if (!rest.empty() && rest[0] == "@") return 1;
    if (!rest.empty() && rest[0] == "{") {
      const std::size_t end = closing(rest, 0);
      if (end == rest.size()) throw MacroError{"@{ is never closed"};
      write(std::to_string(evaluated(rest.subspan(1, end - 1))));
      return end + 1;
    }
    if (rest.empty() || rest[0].kind != Token::Kind::name) throw MacroError{"@ should be followed by a name, { or @"};

    const std::string name = unaliased(rest[0].text, scope_);
    if (const auto value = scope_.values.find(name); value != scope_.values.end()) {
      write(value->second);
      return 1;
    }
    const std::size_t open = skip_blanks(rest, 1);
    if (open == rest.size() || rest[open] != "(") throw MacroError{fmt::format("@{} has no value", name)};
    const std::size_t end = closing(rest, open);
    if (end == rest.size()) throw MacroError{fmt::format("@{}( is never closed", name)};
    call(name, arguments_in(rest.subspan(open + 1, end - open - 1)));
    return end + 1;
  }

  /// Splits `list` at its commas. Only parentheses protect a comma, since the text of one @for may open a brace that
  /// another closes.
  static Arguments arguments_in(Tokens list) {
    Arguments arguments;
    std::size_t start = 0;
    for (std::size_t position = 0; position < list.size(); ++position) {
      if (list[position] == "(") {
        position = closing(list, position);
      } else if (list[position] == ",") {
        arguments.push_back(list.subspan(start, position - start));
        start = position + 1;
      }
    }
    if (!arguments.empty() || skip_blanks(list, 0) < list.size()) arguments.push_back(list.subspan(start));
    return arguments;
  }

  void call(const std::string& name, const Arguments& arguments) {
    const auto is = [&](std::string_view macro, std::size_t least, std::size_t most) {
      if (name == macro && (arguments.size() < least || arguments.size() > most)) {
        throw MacroError{fmt::format("@{} takes {}{} arguments, but has {}", name, least,
                                     least == most ? "" : fmt::format(" or {}", most), arguments.size())};
      }
      return name == macro;
    };
    if (is("for", 4, 5)) {
      repeat(arguments);
    } else if (is("if", 2, 3)) {
      const std::size_t branch = evaluated(arguments[0]) != 0 ? 1 : 2;
      if (branch < arguments.size()) expand(arguments[branch]);
    } else if (is("alias", 2, 2)) {
      scope_.aliases[expanded(arguments[0])] = tensor_named(expanded(arguments[1]));
    } else if (is("define", 1, 2)) {
      scope_.values[expanded(arguments[0])] = arguments.size() == 2 ? expanded(arguments[1]) : "";
    } else if (is("strcmp", 2, 2)) {
      write(std::to_string(std::clamp(expanded(arguments[0]).compare(expanded(arguments[1])), -1, 1)));
    } else if (is("is_def", 1, 1)) {
      write(scope_.values.contains(expanded(arguments[0])) ? "1" : "0");
    } else {
      write_element(name, arguments);
    }
  }

  void repeat(const Arguments& arguments) {
    const std::string variable = expanded(arguments[0]);
    const std::int64_t start = evaluated(arguments[1]), stop = evaluated(arguments[2]);
    const std::int64_t step = arguments.size() == 5 ? evaluated(arguments[3]) : 1;
    if (step == 0) throw MacroError{"@for has a step of 0"};
    auto outer = scope_.values.extract(variable);
    for (std::int64_t value = start; step > 0 ? value < stop : value > stop;) {
      spend(variable.size() + 16);
      scope_.values[variable] = std::to_string(value);
      expand(arguments.back());
      if (__builtin_add_overflow(value, step, &value)) break;
    }
    scope_.values.erase(variable);
    scope_.values.insert(std::move(outer));
  }

  std::string tensor_named(const std::string& name) const {
    if (const auto alias = scope_.aliases.find(name); alias != scope_.aliases.end()) return alias->second;
    if (scope_.ranks.contains(name)) return name;
    std::string known;
    for (const auto& [tensor, rank] : scope_.ranks) known += (known.empty() ? "" : ", ") + tensor;
    throw MacroError{fmt::format("{} is neither a macro nor a tensor; the tensors are {}", name, known)};
  }

  void write_element(const std::string& name, const Arguments& subscripts) {
    if (scope_.has_own_arrays && !subscripts.empty()) return write_subscripted(name, subscripts);
    const std::string tensor = tensor_named(name);
    if (const int rank = scope_.ranks.at(tensor); std::ssize(subscripts) != rank) {
      throw MacroError{fmt::format("@{} has {} subscripts, but {} has rank {}", name, subscripts.size(), tensor, rank)};
    }
    write_subscripted(tensor + '_', subscripts);
  }

  void write_subscripted(const std::string& prefix, const Arguments& subscripts) {
    write(prefix + "p[");
    for (std::size_t axis = 0; axis < subscripts.size(); ++axis) {
      write("(");
      expand(subscripts[axis]);
      write(fmt::format(")*{}stride{}{}", prefix, axis, axis + 1 < subscripts.size() ? "+" : "]"));
    }
  }

  MacroScope& scope_;
  std::int64_t work_left_;
  std::string output_;
  /// The number that a compiler gives the output's last line.
  int output_line_ = 1;
  int macro_line_ = 1;
  bool on_one_line_ = false;
  int depth_ = 0;
};

}  // namespace

std::string expand_macros(std::string_view source, std::string_view name, MacroScope& scope, std::int64_t most_work) {
  return Expander(scope, most_work).run(tokenize(source), name);
}

}  // namespace jute::jit
