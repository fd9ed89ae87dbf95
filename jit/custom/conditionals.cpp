#include "jit/custom/conditionals.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <vector>

#include "jit/custom/tokens.h"

namespace jute::jit {
namespace {

std::map<std::string_view, bool> macros_of(CompileMode mode) {
  return {{"JIT", mode.is_jit},
          {"JIT_cpu", mode.is_jit && !mode.is_cuda},
          {"JIT_cuda", mode.is_jit && mode.is_cuda},
          {"HAS_CUDA", mode.is_cuda},
          {"IS_CUDA", mode.is_cuda}};
}

/// Returns whether a branch is taken, if that is known. `directive` is its line after the "#", without blanks.
std::optional<bool> verdict_on(Tokens directive, CompileMode mode) {
  if (directive[0] == "else") return true;
  bool is_negated = directive[0] == "ifndef";
  std::vector<std::string_view> words;
  for (const Token& token : directive.subspan(1)) {
    is_negated = is_negated != (token == "!");
    if (token != "!" && token != "defined" && token != "(" && token != ")") words.push_back(token.text);
  }
  auto known = macros_of(mode);
  known.insert({{"0", false}, {"1", true}});
  if (words.size() != 1 || !known.contains(words[0])) return std::nullopt;
  return known[words[0]] != is_negated;
}

/// An #if that has not ended.
struct Conditional {
  bool is_dead = false;
  /// Whether a branch so far is sure to be taken.
  bool is_decided = false;
};

}  // namespace

std::string definitions_of(CompileMode mode) {
  std::string definitions;
  for (const auto& [name, holds] : macros_of(mode)) definitions += holds ? fmt::format("#define {} 1\n", name) : "";
  return definitions;
}

std::string without_dead_branches(std::string_view source, CompileMode mode) {
  const std::vector<Token> tokens = tokenize(source);
  std::vector<Conditional> open;
  std::string result;
  for (std::size_t start = 0, end = 0; start < tokens.size(); start = end) {
    end = std::min(end_of_line(tokens, start) + 1, tokens.size());
    const Tokens line = Tokens(tokens).subspan(start, end - start);
    const std::vector<Token> words = without_blanks(line);
    const std::string_view directive = words.size() > 1 && words[0] == "#" ? words[1].text : "";
    const bool continues = (directive == "elif" || directive == "else") && !open.empty();
    if (directive.starts_with("if")) open.emplace_back();
    if (directive == "endif" && !open.empty()) open.pop_back();
    if (continues) open.back().is_dead = false;  // The directive itself belongs to the outer branch.

    const std::string text = text_of(line);
    // A #line stays even in a dead branch. The compiler skips it, but Includes counts lines by it.
    const bool is_dead = std::ranges::any_of(open, &Conditional::is_dead) && directive != "line";
    result += is_dead ? std::string(std::ranges::count(text, '\n'), '\n') : text;

    if (continues || directive.starts_with("if")) {
      const std::optional<bool> verdict = verdict_on(Tokens(words).subspan(1), mode);
      open.back() = {open.back().is_decided || verdict == false, open.back().is_decided || verdict == true};
    }
  }
  return result;
}

}  // namespace jute::jit
