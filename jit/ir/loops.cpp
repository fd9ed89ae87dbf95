#include "jit/ir/loops.h"

#include <cctype>

#include "jit/ir/error.h"

namespace jute::jit {
namespace {

bool is_placeholder(std::string_view pattern, std::size_t at) {
  return pattern[at] == '{' && at + 2 < pattern.size() && std::isdigit(pattern[at + 1]) != 0 && pattern[at + 2] == '}';
}

/// Whether a pattern has an operator outside all brackets, and so may need brackets of its own.
bool is_infix(std::string_view pattern) {
  int depth = 0;
  for (const char letter : pattern) {
    depth += static_cast<int>(letter == '(' || letter == '[') - static_cast<int>(letter == ')' || letter == ']');
    if (depth == 0 && (letter == ' ' || letter == '-')) return true;
  }
  return false;
}

/// Whether the operand at `at` needs no brackets: it is an argument of a call, or the left side of a chain of sums.
bool stands_alone(std::string_view pattern, std::size_t at, std::string_view operand) {
  const std::string_view before = pattern.substr(0, at);
  const std::string_view after = pattern.substr(at + 3);
  const bool is_argument =
      (before.ends_with('(') || before.ends_with(", ")) && (after.starts_with(')') || after.starts_with(','));
  const bool is_in_sum = pattern == "{0} + {1}" && (operand == "{0} * {1}" || (at == 0 && operand == pattern));
  return is_argument || is_in_sum;
}

class Printer {
 public:
  explicit Printer(const Loops& loops) : loops_(loops) {}

  std::string run() {
    print(loops_.body, 1);
    return std::move(text_);
  }

 private:
  template <class... Parts>
  void write(const Parts&... parts) {
    (print(parts), ...);
  }

  void print(std::string_view text) { text_ += text; }

  void print(const Code& code) {
    if (code.variable != Code::kNoVariable) text_ += loops_.variables[code.variable].name;
    const std::string_view pattern = code.pattern;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      if (!is_placeholder(pattern, at)) {
        text_ += pattern[at];
        continue;
      }
      const Code& operand = code.operands[pattern[at + 1] - '0'];
      const bool needs_brackets = is_infix(operand.pattern) && !stands_alone(pattern, at, operand.pattern);
      write(needs_brackets ? "(" : "", operand, needs_brackets ? ")" : "");
      at += 2;
    }
  }

  void print(const std::vector<Statement>& body, std::size_t depth) {
    for (const Statement& statement : body) {
      if (loops_.forbids_unrolling && statement.kind == Statement::Kind::for_loop) write("#pragma unroll 1\n");
      text_.append(2 * depth, ' ');
      if (!print_line(statement)) continue;
      print(statement.body, depth + 1);
      text_.append(2 * depth, ' ') += "}\n";
    }
  }

  /// Returns whether it opened a brace.
  bool print_line(const Statement& statement) {
    const std::vector<Code>& codes = statement.codes;
    static const Variable kNone;
    const auto& [type, name, is_mutable] =
        statement.variable == Code::kNoVariable ? kNone : loops_.variables[statement.variable];
    switch (statement.kind) {
      case Statement::Kind::define:
        write(is_mutable || type.ends_with('*') ? "" : "const ", type, " ", name, " = ", codes[0], ";\n");
        return false;
      case Statement::Kind::assign: write(name, " = ", codes[0], ";\n"); return false;
      case Statement::Kind::run: write(codes[0], ";\n"); return false;
      case Statement::Kind::block: write("{  // ", codes[0], "\n"); break;
      case Statement::Kind::branch: write("if (", codes[0], ") {\n"); break;
      case Statement::Kind::while_loop: write("while (", codes[0], ") {\n"); break;
      case Statement::Kind::for_loop:
        write("for (", type, " ", name, " = ", codes[0], "; ", name, " < ", codes[1], "; ", name, " += ", codes[2],
              ") {\n");
        break;
    }
    return true;
  }

  const Loops& loops_;
  std::string text_;
};

void verify(const Code& code, const std::vector<bool>& in_scope) {
  ensure(code.variable == Code::kNoVariable || in_scope[code.variable],
         "a kernel uses only variables that are in scope");
  for (std::size_t at = 0; at < code.pattern.size(); ++at) {
    ensure(!is_placeholder(code.pattern, at) || code.pattern[at + 1] - '0' < std::ssize(code.operands),
           "a pattern has all its operands");
  }
  for (const Code& operand : code.operands) verify(operand, in_scope);
}

void verify(const Loops& loops, const std::vector<Statement>& body, std::vector<bool>& in_scope) {
  for (const Statement& statement : body) {
    for (const Code& code : statement.codes) verify(code, in_scope);
    if (statement.kind == Statement::Kind::assign) {
      ensure(in_scope[statement.variable] && loops.variables[statement.variable].is_mutable,
             "a kernel assigns only to its mutable variables");
    } else if (statement.variable != Code::kNoVariable) {
      in_scope[statement.variable] = true;
    }
    verify(loops, statement.body, in_scope);
    if (statement.kind == Statement::Kind::for_loop) in_scope[statement.variable] = false;
  }
  for (const Statement& statement : body) {
    if (statement.kind == Statement::Kind::define) in_scope[statement.variable] = false;
  }
}

}  // namespace

void verify(const Loops& loops) {
  std::vector<bool> in_scope(loops.variables.size());
  verify(loops, loops.body, in_scope);
}

std::string to_string(const Loops& loops) { return Printer(loops).run(); }

}  // namespace jute::jit
