#include "jit/custom/written_inputs.h"

#include <algorithm>
#include <charconv>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "jit/custom/tokens.h"

namespace jute::jit {
namespace {

/// The scope of the tensors' names, and of all that is outside a function's definition.
constexpr int kOutermost = -1;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// `x` and `x_p` name the same tensor.
std::string_view stem_of(std::string_view name) {
  return name.ends_with("_p") ? name.substr(0, name.size() - 2) : name;
}

std::optional<int> input_number(std::string_view name) {
  if (!name.starts_with("in")) return std::nullopt;
  const std::string_view digits = name.substr(2);
  int number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  return error == std::errc() && end == digits.end() ? std::optional(number) : std::nullopt;
}

/// Whether a library's function writes through the pointer that is its argument number `argument`.
bool writes_through(std::string_view function, int argument) {
  if (is_one_of(function, {"copy", "copy_n", "transform", "partial_sum"})) return argument == 2;
  const auto starts = [&](std::string_view prefix) { return function.starts_with(prefix); };
  return argument == 0 &&
         (starts("atomic") || starts("__atomic") || starts("__sync") || starts("cudaMem") ||
          is_one_of(function, {"memset", "memcpy", "memmove", "fill", "fill_n", "iota", "sort", "stable_sort",
                               "partial_sort", "nth_element", "reverse", "rotate", "shuffle"}));
}

class WriteFinder {
 public:
  explicit WriteFinder(std::string_view source)
      : words_(without_blanks(tokenize(source))), size_(static_cast<int>(words_.size())), scopes_(size_, kOutermost) {
    match_brackets();
    find_functions();
    for (int at = 0; at < size_; ++at) {
      if (spells(at, {"@", "alias", "("})) aliases_.emplace(stem_of(word(at + 5)), word(at + 3));
    }
    for (int at = 0; at < size_; ++at) {
      if (is_name(at) && word(at - 1) != "." && !spells(at - 2, {"-", ">"})) uses_[variable_at(at)].push_back(at);
    }
  }

  std::vector<int> run() {
    std::set<int> written;
    for (const auto& [variable, uses] : uses_) {
      const std::optional<int> number = input_number(variable.second);
      if (number && is_written(variable)) written.insert(*number);
    }
    return {written.begin(), written.end()};
  }

 private:
  /// A scope and a name. A function's scope is the position of its name.
  using Variable = std::pair<int, std::string_view>;

  // The shape of the source

  std::string_view word(int at) const { return at >= 0 && at < size_ ? words_[at].text : ""; }
  bool is_name(int at) const { return !word(at).empty() && words_[at].kind == Token::Kind::name; }
  bool is_identifier(int at) const {
    return is_name(at) && !is_one_of(word(at), {"if", "else", "for", "while", "do", "switch", "catch", "return"});
  }
  bool spells(int at, std::initializer_list<std::string_view> expected) const {
    return std::ranges::all_of(expected, [&](std::string_view each) { return word(at++) == each; });
  }
  /// Returns the position of the bracket that pairs with the one at `at`, or `at` if there is none.
  int partner(int at) const { return partners_.contains(at) ? partners_.at(at) : at; }

  void match_brackets() {
    for (const auto& [open, close] : {std::pair("(", ")"), std::pair("[", "]"), std::pair("{", "}")}) {
      std::vector<int> unclosed;
      for (int at = 0; at < size_; ++at) {
        if (word(at) == open) unclosed.push_back(at);
        if (word(at) != close || unclosed.empty()) continue;
        partners_.insert({{at, unclosed.back()}, {unclosed.back(), at}});
        unclosed.pop_back();
      }
    }
  }

  void find_functions() {
    for (int at = 0; at < size_; ++at) {
      const bool follows_type = is_identifier(at - 1) || is_one_of(word(at - 1), {"*", "&", ">"}) ||
                                word(partner(at - 1) - 1) == "__launch_bounds__";
      const int body = partner(at + 1) + 1;
      if (!follows_type || !is_identifier(at) || word(at + 1) != "(" || word(body) != "{") continue;
      functions_.emplace(word(at), at);
      std::fill(scopes_.begin() + at, scopes_.begin() + partner(body), at);
      at = partner(body);
    }
  }

  Variable variable_at(int at) const {
    const std::string_view name = stem_of(word(at));
    const auto is_alias = [&](const auto& alias) { return alias.second == name; };
    return {input_number(name) || std::ranges::any_of(aliases_, is_alias) ? kOutermost : scopes_[at], name};
  }

  /// Returns the position of the name of a function's parameter number `number`, if it has one.
  std::optional<int> parameter_of(int function, int number) const {
    std::optional<int> name;
    for (int at = function + 2; at < partner(function + 1) && number >= 0; at = std::max(at, partner(at)) + 1) {
      if (word(at) == ",") --number;
      if (number == 0 && is_name(at)) name = at;
    }
    return name;
  }

  /// Returns the position before the "(" at `open`, and before any <template arguments> and <<<launch settings>>>.
  int callee_of(int open) const {
    int at = open - 1;
    for (int depth = 0; at >= 0 && word(at) != ";" && (depth > 0 || word(at) == ">");
         at = std::min(at, partner(at)) - 1) {
      if (word(at) == ">" && word(at - 1) != "-") ++depth;
      if (word(at) == "<") --depth;
    }
    return at;
  }

  // Following a pointer

  bool is_written(const Variable& input) {
    reached_ = {input};
    waiting_ = {input};
    while (!waiting_.empty()) {
      const Variable variable = waiting_.back();
      waiting_.pop_back();
      const auto [first, last] = aliases_.equal_range(variable.second);
      for (auto alias = first; alias != last; ++alias) reach({kOutermost, alias->second});
      const auto uses = uses_.find(variable);
      if (uses != uses_.end() && std::ranges::any_of(uses->second, [&](int at) { return stores_through(at); })) {
        return true;
      }
    }
    return false;
  }

  void reach(const Variable& variable) {
    if (reached_.insert(variable).second) waiting_.push_back(variable);
  }

  /// Whether the expression around the name at `at` stores through it. Reaches the variables that it hands it to.
  bool stores_through(int at) {
    // The expression grows outward, from `first` to `last`. It is either a pointer, or an element that one points to.
    int first = at, last = at;
    bool is_element = word(at - 1) == "@" && word(at + 1) == "(";
    if (is_element) first = at - 1, last = partner(at + 1);
    while (true) {
      if (spells(last + 1, {"-", ">", "ptr"})) {
        last += 3;
        while (last < size_ && word(last) != ")") ++last;
      } else if (spells(last + 1, {"-", ">"})) {
        is_element = word(last += 3) != "mem_ptr";
      } else if (word(last + 1) == "[" || word(last + 1) == ".") {
        last = word(last + 1) == "." ? last + 2 : partner(last + 1);
        is_element = true;
      } else if (word(first - 1) == "(" && word(last + 1) == ")" && !is_name(callee_of(first - 1))) {
        --first, ++last;
      } else if (is_element) {
        if (!takes_address(first - 1)) return is_assigned(first, last);
        --first, is_element = false;
      } else if (spells(first - 2, {"*", ")"})) {
        first = std::min(partner(first - 1), first - 1);
      } else if (word(first - 1) == "*" && !declares_pointer(first - 1)) {
        --first, is_element = true;
        if (steps(last + 1)) last += 2;
      } else {
        const auto [open, argument] = follow_left(first);
        if (word(open) != "(") return false;
        const int callee = callee_of(open);
        if (is_identifier(callee) && !word(callee).ends_with("_cast")) return is_passed_on(word(callee), argument);
        first = is_identifier(callee) ? callee : open;
        last = std::max(partner(open), last);
      }
    }
  }

  bool steps(int at) const { return spells(at, {"+", "+"}) || spells(at, {"-", "-"}); }
  bool declares_pointer(int star) const { return is_identifier(star - 1) || is_one_of(word(star - 1), {">", ","}); }
  bool takes_address(int at) const {
    return word(at) == "&" && (is_one_of(word(at - 1), {"(", ",", "=", "?", ":"}) || spells(at - 2, {"*", ")"}));
  }

  /// Whether the element from `first` to `last` is assigned to, or bound to a reference through which it could be.
  bool is_assigned(int first, int last) {
    if (word(first - 1) == "=" && word(first - 3) == "&" && word(first - 4) != "const" && word(first - 5) != "const") {
      return true;
    }
    int equals = last + 1;
    if (is_one_of(word(equals), {"+", "-", "*", "/", "%", "&", "|", "^"})) ++equals;
    if (spells(equals, {"<", "<"}) || spells(equals, {">", ">"})) equals += 2;
    if ((word(equals) == "=" && word(equals + 1) != "=") || steps(last + 1) || steps(first - 2)) return true;
    return is_one_of(word(first - 1), {"(", ","}) && word(follow_left(first).first - 1) == "swap";
  }

  /// Walks left from the expression that starts at `first`. Returns the bracket or statement's end where it stops, and
  /// how many commas it passed. Reaches the variable that the expression is assigned to.
  std::pair<int, int> follow_left(int first) {
    int at = first - 1, commas = 0;
    for (; at >= 0 && !is_one_of(word(at), {"(", "[", "{", "}", ";"}); at = std::min(at, partner(at)) - 1) {
      if (word(at) == ",") ++commas;
      if (commas == 0 && word(at) == "=" && word(at + 1) != "=" && is_name(at - 1)) reach(variable_at(at - 1));
    }
    return {at, commas};
  }

  /// Whether a library's `function` writes through that argument. Reaches the parameter of one that the source defines.
  bool is_passed_on(std::string_view function, int argument) {
    const auto [first, last] = functions_.equal_range(function);
    for (auto defined = first; defined != last; ++defined) {
      if (const std::optional<int> name = parameter_of(defined->second, argument)) reach(variable_at(*name));
    }
    return writes_through(function, argument);
  }

  std::vector<Token> words_;
  int size_;
  /// Of each word.
  std::vector<int> scopes_;
  std::map<int, int> partners_;
  std::multimap<std::string_view, int> functions_;
  /// From a tensor's name to the others that it has.
  std::multimap<std::string_view, std::string_view> aliases_;
  std::map<Variable, std::vector<int>> uses_;
  /// The variables that may point into the current input, and those of them whose uses are still to be read.
  std::set<Variable> reached_;
  std::vector<Variable> waiting_;
};

}  // namespace

std::vector<int> written_inputs(std::string_view source) { return WriteFinder(source).run(); }

}  // namespace jute::jit
