#include "jit/custom/teams.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "jit/custom/tokens.h"

namespace jute::jit {
namespace {

bool mentions(Tokens tokens, std::string_view word) { return std::ranges::count(tokens, word, &Token::text) > 0; }

/// Returns the words after "#pragma omp", if such a directive starts at `position`.
std::vector<Token> construct_at(Tokens tokens, std::size_t position) {
  if (tokens[position] != "#") return {};
  const std::vector<Token> words = without_blanks(tokens.first(end_of_line(tokens, position)).subspan(position));
  if (words.size() < 4 || words[1] != "pragma" || words[2] != "omp") return {};
  return {words.begin() + 3, words.end()};
}

bool has_construct(Tokens region, std::initializer_list<std::string_view> names) {
  for (std::size_t position = 0; position < region.size(); ++position) {
    const std::vector<Token> words = construct_at(region, position);
    if (!words.empty() && std::ranges::count(names, words[0].text) > 0) return true;
  }
  return false;
}

Tokens first_statement(Tokens tokens) {
  std::size_t end = 0;
  for (; end < tokens.size() && tokens[end] != ";" && tokens[end] != "{"; ++end) {
    if (tokens[end] == "(") end = closing(tokens, end);
  }
  if (end < tokens.size() && tokens[end] == "{") end = closing(tokens, end);
  return tokens.first(std::min(end, tokens.size()));
}

/// Returns the line that replaces the directive with these `words`, or an empty string if it may stay. `usual_size` is
/// the size of a team without a clause for it, or empty if the source has set none.
std::string replacement(Tokens words, Tokens region, std::string_view usual_size) {
  const bool is_region = words[0] == "parallel" && (words.size() == 1 || (words[1] != "for" && words[1] != "sections"));
  if (!is_region || !mentions(region, "omp_get_thread_num") || has_construct(region, {"for", "sections", "task"})) {
    return "";
  }
  const Tokens clause(std::ranges::find(words, "num_threads", &Token::text), words.end());
  std::string size(usual_size);
  if (clause.size() > 2 && clause[1] == "(") {
    size = spelled(clause.first(closing(clause, 1)).subspan(2));
  }
  if (size.empty()) return "";
  if (has_construct(region, {"barrier", "single", "master"}) || mentions(words, "firstprivate")) {
    return "#error jute runs this region on one thread; share out its work by omp_get_num_threads()";
  }
  return fmt::format("for (jute::Team jute_team({}); jute_team.take_turn();)", size);
}

}  // namespace

std::string with_teams_in_turn(std::string_view source) {
  const std::vector<Token> tokens = tokenize(source);
  if (mentions(tokens, "omp_get_num_threads")) return std::string(source);
  const bool sets_size = mentions(tokens, "omp_set_num_threads") && !mentions(tokens, "omp_get_max_threads");
  std::string result;
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    const std::vector<Token> words = construct_at(tokens, position);
    const std::size_t end = words.empty() ? position : end_of_line(tokens, position);
    const std::string line = words.empty() ? ""
                                           : replacement(words, first_statement(Tokens(tokens).subspan(end)),
                                                         sets_size ? "jute::Team::usual_size" : "");
    if (line.empty()) {
      result += tokens[position].text;
      continue;
    }
    const std::string directive = text_of(Tokens(tokens).first(end).subspan(position));
    result.append(line).append(std::ranges::count(directive, '\n'), '\n');
    position = end - 1;
  }
  return result;
}

}  // namespace jute::jit
