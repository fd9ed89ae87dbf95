#include "ops/index/index_parser.h"

#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <utility>

#include "ops/base/checks.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

constexpr std::size_t kLongestText = 4096;
constexpr int kDeepestNesting = 128;
constexpr std::size_t kMostCachedTexts = 4096;

struct Infix {
  std::string_view symbol;
  int precedence;
};

/// C's operators and precedences. The first match wins, so "<<" must come before "<".
constexpr Infix kInfixes[] = {{"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5},  {"==", 6},
                              {"!=", 6}, {"<<", 8}, {">>", 8}, {"<=", 7}, {">=", 7}, {"<", 7},
                              {">", 7},  {"+", 9},  {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};

/// C++ has words for some operators.
constexpr std::pair<std::string_view, std::string_view> kOperatorWords[] = {
    {"or", "||"}, {"and", "&&"},   {"not", "!"},   {"bitor", "|"},
    {"xor", "^"}, {"bitand", "&"}, {"compl", "~"}, {"not_eq", "!="}};

constexpr std::string_view kTypeNames[] = {"bool",    "int",   "long",    "int32",  "int64",
                                           "index_t", "float", "float32", "double", "float64"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

/// Replaces each operator's word by its symbol and spaces, so that errors still give the right column.
std::string with_symbols(std::string_view text) {
  std::string result(text);
  for (auto start = result.begin(); start != result.end();) {
    const auto end = std::find_if(start, result.end(), [](char c) { return !is_letter(c) && !is_digit(c); });
    for (const auto& [word, symbol] : kOperatorWords) {
      if (std::string_view(start, end) == word) std::fill(std::ranges::copy(symbol, start).out, end, ' ');
    }
    start = end == start ? end + 1 : end;
  }
  return result;
}

/// A recursive-descent parser, which emits the steps in postfix order.
class Parser {
 public:
  Parser(std::string_view op, std::string_view text) : op_(op), written_(text), text_(with_symbols(text)) {}

  std::vector<IndexStep> parse() && {
    expression();
    if (skip_space(); at_ < text_.size()) fail("expected an operator");
    return std::move(steps_);
  }

 private:
  using Kind = IndexStep::Kind;

  [[noreturn]] void fail(std::string_view problem) const { refuse_index(op_, written_, at_, problem); }

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  std::size_t skip_space() {
    at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
    return at_;
  }

  bool has_at(std::size_t column, std::string_view symbol) const {
    return text_.compare(column, symbol.size(), symbol) == 0;
  }

  bool accept(std::string_view symbol) {
    if (!has_at(skip_space(), symbol)) return false;
    at_ += symbol.size();
    return true;
  }

  void expect(std::string_view symbol) {
    if (!accept(symbol)) fail(fmt::format("expected '{}'", symbol));
  }

  std::string word() {
    const std::size_t start = skip_space();
    while (is_letter(peek()) || (at_ > start && is_digit(peek()))) ++at_;
    return text_.substr(start, at_ - start);
  }

  // NOLINTBEGIN(misc-no-recursion): `nested` bounds the depth.
  void nested(void (Parser::*rule)()) {
    if (++depth_ > kDeepestNesting) fail("the expression is nested too deeply");
    (this->*rule)();
    --depth_;
  }

  void expression() {
    operators(1);
    const std::size_t column = skip_space();
    if (!accept("?")) return;
    nested(&Parser::expression);
    expect(":");
    nested(&Parser::expression);
    steps_.push_back({Kind::conditional, column, "?:", 3});
  }

  void operators(int least_precedence) {
    operand();
    while (true) {
      const std::size_t column = skip_space();
      const auto* infix =
          std::ranges::find_if(kInfixes, [&](const Infix& known) { return has_at(column, known.symbol); });
      if (infix == std::end(kInfixes) || infix->precedence < least_precedence) return;
      at_ += infix->symbol.size();
      operators(infix->precedence + 1);
      steps_.push_back({Kind::infix, column, std::string(infix->symbol), 2});
    }
  }

  void operand() {
    const std::size_t column = skip_space();
    const char first = peek();
    if (is_digit(first) || first == '.') {
      number();
    } else if (accept("-") || accept("+") || accept("!") || accept("~")) {
      nested(&Parser::operand);
      steps_.push_back({Kind::prefix, column, std::string(1, first), 1});
    } else if (accept("(")) {
      cast_or_group(column);
    } else if (accept("@")) {
      std::string name = word();
      expect("(");
      arguments({Kind::element, column, std::move(name)});
    } else {
      named(column);
    }
  }

  void cast_or_group(std::size_t column) {
    const std::size_t inside = at_;
    std::string type = word();
    if (std::ranges::count(kTypeNames, type) != 0 && accept(")")) {
      nested(&Parser::operand);
      steps_.push_back({Kind::call, column, std::move(type), 1});
      return;
    }
    at_ = inside;
    nested(&Parser::expression);
    expect(")");
  }

  void named(std::size_t column) {
    if (!accept("std::")) accept("::");
    std::string name = word();
    if (name.empty()) fail("expected a number, a name or '('");
    if (accept("(")) {
      arguments({Kind::call, column, std::move(name)});
    } else {
      steps_.push_back({Kind::name, column, std::move(name)});
    }
  }

  void arguments(IndexStep call) {
    do {
      nested(&Parser::expression);
      ++call.arity;
    } while (accept(","));
    expect(")");
    steps_.push_back(std::move(call));
  }
  // NOLINTEND(misc-no-recursion)

  void number() {
    IndexStep step{Kind::integer, at_};
    const bool hexadecimal = accept("0x");
    const char *first = text_.data() + at_, *last = text_.data() + text_.size();
    std::from_chars_result read = std::from_chars(first, last, step.integer, hexadecimal ? 16 : 10);
    if (double real = 0; !hexadecimal && std::from_chars(first, last, real).ptr > read.ptr) {
      read = std::from_chars(first, last, step.real);
      step.kind = Kind::real;
    }
    if (read.ec != std::errc{}) fail("the number is malformed or too large");
    at_ = read.ptr - text_.data();
    if (step.kind == Kind::real && (peek() == 'f' || peek() == 'F')) {
      step.kind = Kind::single;
      ++at_;
    }
    while (step.kind == Kind::integer && (peek() == 'l' || peek() == 'L')) ++at_;
    steps_.push_back(std::move(step));
  }

  std::string_view op_, written_;
  std::string text_;
  std::size_t at_ = 0;
  int depth_ = 0;
  std::vector<IndexStep> steps_;
};

}  // namespace

std::shared_ptr<const IndexExpression> parse_index(std::string_view op, const std::string& text) {
  const GraphLock lock;
  static std::unordered_map<std::string, std::shared_ptr<const IndexExpression>> parsed;
  if (const auto found = parsed.find(text); found != parsed.end()) return found->second;
  if (text.size() > kLongestText) {
    refuse(op, "an index string of {} characters is too long; the most is {}", text.size(), kLongestText);
  }
  auto expression = std::make_shared<const IndexExpression>(IndexExpression{text, Parser(op, text).parse()});
  if (parsed.size() >= kMostCachedTexts) parsed.clear();
  return parsed.emplace(text, std::move(expression)).first->second;
}

void refuse_index(std::string_view op, std::string_view text, std::size_t column, std::string_view problem) {
  refuse(op, "{}, at character {} of \"{}\"", problem, column + 1, text);
}

}  // namespace jute
