/// Builds the loop IR of a kernel. Every target's emitter writes through it.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "jit/ir/loops.h"
#include "jit/plan/plan.h"

namespace jute::jit {

/// Writes a kernel's loop IR from the outside in, and collects its arguments. A definition can go into any scope that
/// is still open, before the loop that is being written: that is how invariant work is hoisted.
class LoopBuilder {
 public:
  /// A handle on a scope. is_open tells whether the scope has been closed since.
  struct Scope {
    int depth = -1;
    int serial = 0;
  };

  /// Nothing is hoisted out of a scope that varies along these axes.
  static constexpr Axes kEveryAxis{~0U};

  /// Sizes and the counters of loops have `size_type`.
  explicit LoopBuilder(std::string size_type = "Int");

  const std::string& size_type() const { return size_type_; }
  std::size_t word_count() const { return arguments_.size(); }

  /// Adds a word to the kernel's arguments, and returns a variable that holds it. Each call adds a new word, even for
  /// an equal value. If equal values shared a word, the source would depend on which sizes happen to be equal.
  Code word(std::string type, Argument argument);
  Code size(Argument argument) { return word(size_type_, std::move(argument)); }
  Code size(std::int64_t constant) { return size(Argument{constant}); }
  Code pointer(const std::string& type, Argument argument);
  /// Adds a word and returns its address, through which a scalar of any dtype can be read.
  Code word_address(std::string_view element, Argument argument);

  /// Each of these defines a variable, whose name starts with `stem`, and returns it.
  Code define(std::string type, std::string_view stem, Code value) {
    return define_in(innermost(), std::move(type), stem, std::move(value));
  }
  Code define_in(Scope scope, std::string type, std::string_view stem, Code value);
  Code define_mutable(std::string type, std::string_view stem, Code value);
  void assign(const Code& variable, Code value);
  void run(Code effect);
  /// Has the source include a file of codegen_templates/<target>/.
  void need(std::string_view prelude) { loops_.preludes.insert(prelude); }

  /// Nothing is hoisted out of a block.
  template <class Body>
  void block(std::string_view comment, const Body& body) {
    within({Statement::Kind::block, Code::kNoVariable, {code(comment)}}, kEveryAxis, body);
  }

  /// A block that starts by reading the words which are added inside it. Other words are read at the kernel's start,
  /// and hundreds of values that live throughout a kernel make allocating its registers slow.
  template <class Body>
  void block_with_own_words(std::string_view comment, const Body& body) {
    block(comment, [&] {
      std::vector<Statement> outer = std::exchange(preamble_, {});
      body();
      prepend(std::exchange(preamble_, std::move(outer)));
    });
  }

  /// `varies` are the axes that take new values inside.
  template <class Body>
  void for_loop(std::string_view stem, Code begin, Code end, Code step, Axes varies, const Body& body) {
    const Code counter = declare(size_type_, stem, true);
    within({Statement::Kind::for_loop, counter.variable, {std::move(begin), std::move(end), std::move(step)}}, varies,
           [&] { body(counter); });
  }

  template <class Body>
  void while_loop(Code condition, Axes varies, const Body& body) {
    within({Statement::Kind::while_loop, Code::kNoVariable, {std::move(condition)}}, varies, body);
  }

  template <class Body>
  void branch(Code condition, Axes varies, const Body& body) {
    within({Statement::Kind::branch, Code::kNoVariable, {std::move(condition)}}, varies, body);
  }

  Scope innermost() const { return scope_at(static_cast<int>(open_.size()) - 1); }
  /// Returns the outermost scope in which something that varies along `axes` is known.
  Scope scope_for(Axes axes) const;
  bool is_open(Scope scope) const {
    return scope.depth >= 0 && scope.depth < std::ssize(open_) && open_[scope.depth].serial == scope.serial;
  }

  std::pair<Loops, std::vector<Argument>> finish() &&;

 private:
  struct Open {
    Statement statement;
    Axes varies;
    int serial;
  };

  template <class Body>
  void within(Statement statement, Axes varies, const Body& body) {
    open_.push_back({std::move(statement), varies, ++serials_});
    body();
    close();
  }

  void close();
  /// Puts `statements` at the start of the innermost scope.
  void prepend(std::vector<Statement> statements);
  Code declare(std::string type, std::string_view stem, bool is_mutable);
  Code next_argument(std::string_view prefix, Argument argument);
  Scope scope_at(int depth) const { return {depth, open_[depth].serial}; }

  std::string size_type_;
  Loops loops_;
  std::vector<Argument> arguments_;
  std::vector<Statement> preamble_;
  std::vector<Open> open_;
  int serials_ = 0;
};

}  // namespace jute::jit
