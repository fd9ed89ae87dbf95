/// Just enough of C++'s lexical grammar to edit source without touching its comments and literals.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace jute::jit {

struct Token {
  enum class Kind : std::uint8_t {
    name,
    number,
    literal,  ///< A string or a character.
    symbol,   ///< Any one other character.
    space,    ///< Also a backslash that continues a line.
    comment,
    newline,
  };

  Kind kind;
  std::string_view text;
  /// The line on which it starts, counted from 1.
  int line;

  bool is_blank() const { return kind == Kind::space || kind == Kind::comment || kind == Kind::newline; }
  bool operator==(std::string_view spelling) const { return text == spelling; }
};

using Tokens = std::span<const Token>;

/// Splits any bytes into tokens. They point into `source`, and joined they reproduce it exactly.
std::vector<Token> tokenize(std::string_view source);

/// Returns `tokens` with the lines that their #line directives give them.
std::vector<Token> renumbered(std::vector<Token> tokens);

std::vector<Token> without_blanks(Tokens tokens);
std::string text_of(Tokens tokens);
/// Joins `words`, which have no blanks, on one line. A space stands wherever their source has blanks.
std::string spelled(Tokens words);

/// Returns the position of the first token from `start` on that is not blank, or the end.
std::size_t skip_blanks(Tokens tokens, std::size_t start);

/// Returns the position of the token that closes the "(" or "{" at `open`, or the end.
std::size_t closing(Tokens tokens, std::size_t open);

/// Returns the position of the first newline from `position` on, or the end.
std::size_t end_of_line(Tokens tokens, std::size_t position);

/// Returns the rest of the directive that starts at `position`, if there is one and it is `word`.
std::optional<std::string> operand_of(Tokens tokens, std::size_t position, std::string_view word);

/// Returns `text` after a #line directive, so that diagnostics count its lines from 1 and call it `name`.
std::string numbered(std::string_view text, std::string_view name);

/// Returns `text` as a string literal, escaped so that no character can end the literal or its line.
std::string as_literal(std::string_view text);

}  // namespace jute::jit
