#include "jit/backend/loop_builder.h"

#include <fmt/core.h>

#include <iterator>

#include "jit/ir/error.h"

namespace jute::jit {
namespace {

Statement simple(Statement::Kind kind, int variable, Code code) {
  Statement statement{kind, variable};
  statement.codes.push_back(std::move(code));
  return statement;
}

}  // namespace

LoopBuilder::LoopBuilder(std::string size_type)
    : size_type_(std::move(size_type)), open_{{{Statement::Kind::block}, kEveryAxis, 0}} {}

Code LoopBuilder::next_argument(std::string_view prefix, Argument argument) {
  arguments_.push_back(std::move(argument));
  return {fmt::format("{}arguments[{}]", prefix, arguments_.size() - 1)};
}

Code LoopBuilder::word(std::string type, Argument argument) {
  Code variable = declare(std::move(type), "n", false);
  preamble_.push_back({Statement::Kind::define, variable.variable, {next_argument("", std::move(argument))}});
  return variable;
}

Code LoopBuilder::pointer(const std::string& type, Argument argument) {
  Code variable = declare(type, type.starts_with("const") ? "in" : "out", false);
  preamble_.push_back(
      {Statement::Kind::define, variable.variable, {next_argument("(" + type + ")", std::move(argument))}});
  return variable;
}

Code LoopBuilder::word_address(std::string_view element, Argument argument) {
  return next_argument(fmt::format("(const {}*)&", element), std::move(argument));
}

Code LoopBuilder::declare(std::string type, std::string_view stem, bool is_mutable) {
  ensure(stem != "i" && stem != "u" && stem != "f" && stem != "b", "no variable is named like a type, such as i32");
  const int id = static_cast<int>(loops_.variables.size());
  loops_.variables.push_back({std::move(type), fmt::format("{}{}", stem, id), is_mutable});
  return {.pattern = {}, .variable = id};
}

Code LoopBuilder::define_in(Scope scope, std::string type, std::string_view stem, Code value) {
  Code variable = declare(std::move(type), stem, false);
  open_[scope.depth].statement.body.push_back(simple(Statement::Kind::define, variable.variable, std::move(value)));
  return variable;
}

Code LoopBuilder::define_mutable(std::string type, std::string_view stem, Code value) {
  Code variable = define(std::move(type), stem, std::move(value));
  loops_.variables.back().is_mutable = true;
  return variable;
}

void LoopBuilder::assign(const Code& variable, Code value) {
  open_.back().statement.body.push_back(simple(Statement::Kind::assign, variable.variable, std::move(value)));
}

void LoopBuilder::run(Code effect) {
  open_.back().statement.body.push_back(simple(Statement::Kind::run, Code::kNoVariable, std::move(effect)));
}

LoopBuilder::Scope LoopBuilder::scope_for(Axes axes) const {
  int depth = static_cast<int>(open_.size()) - 1;
  while (open_[depth].varies != kEveryAxis && !open_[depth].varies.meets(axes)) --depth;
  return scope_at(depth);
}

void LoopBuilder::close() {
  Statement statement = std::move(open_.back().statement);
  open_.pop_back();
  open_.back().statement.body.push_back(std::move(statement));
}

void LoopBuilder::prepend(std::vector<Statement> statements) {
  std::vector<Statement>& body = open_.back().statement.body;
  std::ranges::move(body, std::back_inserter(statements));
  body = std::move(statements);
}

std::pair<Loops, std::vector<Argument>> LoopBuilder::finish() && {
  prepend(std::move(preamble_));
  loops_.body = std::move(open_.back().statement.body);
  return {std::move(loops_), std::move(arguments_)};
}

}  // namespace jute::jit
