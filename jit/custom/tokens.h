/// Just enough of C++'s lexical grammar to edit source without touching its comments and literals.
#pragma once

#include <cstdint>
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
  /// Where it starts, from 1.
  int line;

  bool is_blank() const { return kind >= Kind::space; }
  bool operator==(std::string_view spelling) const { return text == spelling; }
};

using Tokens = std::span<const Token>;

/// Takes any bytes. The tokens refer to `source`, and together spell it exactly.
std::vector<Token> tokenize(std::string_view source);

std::string text_of(Tokens tokens);

/// The place of the first token from `start` that is not blank, or the end.
std::size_t skip_blanks(Tokens tokens, std::size_t start);

/// The place of what closes the "(" or "{" at `open`, or the end.
std::size_t closing(Tokens tokens, std::size_t open);

/// The place of the newline that ends the line of `place`, or the end.
std::size_t end_of_line(Tokens tokens, std::size_t position);

/// `text` as a string literal. No character of it can end the literal or its line.
std::string as_literal(std::string_view text);

}  // namespace jute::jit
