#include "jit/custom/constructors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

std::string class_name_for(std::string_view op) {
  std::string name;
  bool starts_word = true;
  for (const unsigned char letter : op) {
    if (letter != '_') name += static_cast<char>(starts_word ? std::toupper(letter) : letter);
    starts_word = letter == '_';
  }
  return name + "Op";
}

bool equal_but_for_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

ClassDeclaration::Parameter parameter_in(Tokens words) {
  const std::size_t equals = std::ranges::find(words, "=", &Token::text) - words.begin();
  const Tokens head = words.first(equals);
  const bool is_named = head.size() > 1 && head.back().kind == Token::Kind::name && head[head.size() - 2] != ":";
  return {.type = spelled(head.first(head.size() - (is_named ? 1 : 0))),
          .name = std::string(is_named ? head.back().text : ""),
          .default_value = spelled(words.subspan(std::min(equals + 1, words.size())))};
}

std::vector<ClassDeclaration::Parameter> parameters_in(Tokens list) {
  std::vector<ClassDeclaration::Parameter> parameters;
  if (list.empty() || (list.size() == 1 && list[0] == "void")) return parameters;
  std::size_t start = 0;
  int open_angles = 0;
  bool in_default = false;  // There "<" may be an operator.
  for (std::size_t position = 0; position < list.size(); ++position) {
    const Token& word = list[position];
    in_default = in_default || word == "=";
    if (!in_default) open_angles += static_cast<int>(word == "<") - static_cast<int>(word == ">");
    if (word == "(" || word == "{") position = closing(list, position);
    if (word != "," || open_angles > 0) continue;
    parameters.push_back(parameter_in(list.subspan(start, position - start)));
    start = position + 1;
    in_default = false;
  }
  parameters.push_back(parameter_in(list.subspan(start)));
  return parameters;
}

std::vector<ClassDeclaration::Constructor> constructors_in(Tokens body, std::string_view name) {
  std::vector<ClassDeclaration::Constructor> constructors;
  for (std::size_t position = 0; position < body.size(); ++position) {
    if (body[position] != "(" && body[position] != "{") continue;
    const std::size_t open = std::exchange(position, closing(body, position));
    if (body[open] != "(" || open == 0 || body[open - 1] != name) continue;
    // A destructor, or a call of another constructor.
    const bool follows_colon = open > 2 && body[open - 2] == ":" && body[open - 3] == ")";
    if (follows_colon || (open > 1 && body[open - 2] == "~")) continue;
    const Tokens list = body.subspan(open + 1, position - open - 1);
    const bool is_deleted = position + 2 < body.size() && body[position + 2] == "delete";
    if (is_deleted || std::ranges::count(list, name, &Token::text) > 0) continue;
    constructors.push_back({body[open].line, spelled(list), parameters_in(list)});
  }
  return constructors;
}

}  // namespace

ClassDeclaration class_of(std::string_view op, std::string_view header, std::string_view file) {
  const std::vector<Token> words = without_blanks(tokenize(header));
  const std::string wanted = class_name_for(op);
  for (std::size_t position = 1; position + 1 < words.size(); ++position) {
    const Token& name = words[position];
    const bool is_class = words[position - 1] == "struct" || words[position - 1] == "class";
    if (!is_class || !equal_but_for_case(name.text, wanted) || words[position + 1] == ";") continue;
    const std::size_t open =
        std::ranges::find(Tokens(words).subspan(position), "{", &Token::text) - Tokens(words).begin();
    if (open == words.size()) break;
    const Tokens body = Tokens(words).subspan(open + 1, closing(words, open) - open - 1);
    ClassDeclaration found{std::string(name.text), constructors_in(body, name.text)};
    if (found.constructors.empty()) found.constructors.push_back({name.line, "", {}});
    return found;
  }
  throw ValueError(fmt::format("{}: error: the operator {} needs a class {}, and there is none", file, op, wanted));
}

}  // namespace jute::jit
