#include "jit/custom/tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <utility>

namespace jute::jit {
namespace {

using enum Token::Kind;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_in_name(char c) { return is_digit(c) || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z') || (c & 128) != 0; }

/// Returns the length of `rest` through the first `end` from `start` on, or its whole length if there is none.
std::size_t through(std::string_view rest, std::string_view end, std::size_t start) {
  const std::size_t found = rest.find(end, start);
  return found == std::string_view::npos ? rest.size() : found + end.size();
}

/// Returns the length of the literal that starts `rest`. A literal that is never closed ends with its line.
std::size_t literal_length(std::string_view rest) {
  std::size_t length = 1;
  while (length < rest.size() && rest[length] != rest[0] && rest[length] != '\n') {
    length += rest[length] == '\\' ? 2 : 1;
  }
  return length < rest.size() && rest[length] == rest[0] ? length + 1 : std::min(length, rest.size());
}

std::pair<Token::Kind, std::size_t> first_token(std::string_view rest) {
  const char first = rest[0];
  if (first == '\n') return {newline, 1};
  if (rest.starts_with("\\\n") || rest.starts_with("\\\r\n")) return {space, through(rest, "\n", 0)};
  if (const std::size_t blanks = rest.find_first_not_of(" \t\r\f\v"); blanks > 0) {
    return {space, std::min(blanks, rest.size())};
  }
  if (rest.starts_with("//")) return {comment, std::min(rest.find('\n'), rest.size())};
  if (rest.starts_with("/*")) return {comment, through(rest, "*/", 2)};
  if (rest.starts_with("R\"")) {
    const std::string_view delimiter = rest.substr(2, rest.find('(') - 2);
    return {literal, through(rest, fmt::format("){}\"", delimiter), 2)};
  }
  if (first == '"' || first == '\'') return {literal, literal_length(rest)};
  if (!is_in_name(first)) return {symbol, 1};
  const auto continues = [&](char c) { return is_in_name(c) || (is_digit(first) && (c == '.' || c == '\'')); };
  return {is_digit(first) ? number : name, std::ranges::find_if_not(rest, continues) - rest.begin()};
}

}  // namespace

std::vector<Token> tokenize(std::string_view source) {
  std::vector<Token> tokens;
  for (int line = 1; !source.empty();) {
    const auto [kind, length] = first_token(source);
    tokens.push_back({kind, source.substr(0, length), line});
    line += static_cast<int>(std::ranges::count(tokens.back().text, '\n'));
    source.remove_prefix(length);
  }
  return tokens;
}

std::vector<Token> renumbered(std::vector<Token> tokens) {
  int shift = 0;
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    const int own_line = std::exchange(tokens[position].line, tokens[position].line + shift);
    if (const auto number = operand_of(tokens, position, "line")) {
      int next = own_line + shift + 1;
      std::from_chars(number->data(), number->data() + number->size(), next);
      shift = std::clamp(next, 0, 1 << 24) - own_line - 1;
    }
  }
  return tokens;
}

std::vector<Token> without_blanks(Tokens tokens) {
  std::vector<Token> words;
  std::ranges::remove_copy_if(tokens, std::back_inserter(words), &Token::is_blank);
  return words;
}

std::string text_of(Tokens tokens) {
  std::string text;
  for (const Token& token : tokens) text += token.text;
  return text;
}

std::string spelled(Tokens words) {
  std::string text;
  for (std::size_t k = 0; k < words.size(); ++k) {
    if (k > 0 && std::to_address(words[k - 1].text.end()) != words[k].text.data()) text += ' ';
    text += words[k].text;
  }
  return text;
}

std::size_t skip_blanks(Tokens tokens, std::size_t start) {
  while (start < tokens.size() && tokens[start].is_blank()) ++start;
  return std::min(start, tokens.size());
}

std::size_t closing(Tokens tokens, std::size_t open) {
  const std::string_view close = tokens[open] == "(" ? ")" : "}";
  int depth = 0;
  for (std::size_t position = open; position < tokens.size(); ++position) {
    if (tokens[position] == tokens[open].text) ++depth;
    if (tokens[position] == close && --depth == 0) return position;
  }
  return tokens.size();
}

std::size_t end_of_line(Tokens tokens, std::size_t position) {
  while (position < tokens.size() && tokens[position].kind != newline) ++position;
  return position;
}

std::optional<std::string> operand_of(Tokens tokens, std::size_t position, std::string_view word) {
  if (tokens[position] != "#") return std::nullopt;
  const std::size_t end = end_of_line(tokens, position), start = skip_blanks(tokens, position + 1);
  if (start >= end || tokens[start] != word) return std::nullopt;
  const std::size_t first = std::min(skip_blanks(tokens, start + 1), end);
  return text_of(tokens.subspan(first, end - first));
}

std::string numbered(std::string_view text, std::string_view name) {
  return fmt::format("#line 1 {}\n{}\n", as_literal(name), text);
}

std::string as_literal(std::string_view text) {
  std::string result = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    result += byte < ' ' || c == '"' || c == '\\' || c == '?' ? fmt::format("\\{:03o}", byte) : std::string(1, c);
  }
  return result + '"';
}

}  // namespace jute::jit
