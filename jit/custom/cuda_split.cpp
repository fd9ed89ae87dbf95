#include "jit/custom/cuda_split.h"

#include <cxxabi.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

using Names = std::set<std::string_view>;

bool is_any(const Token& token, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, token.text) != 0;
}

bool mentions(Tokens tokens, const Names& names) {
  return std::ranges::any_of(tokens, [&](const Token& token) { return names.contains(token.text); });
}

/// A source's tokens, which can be changed one by one.
class Source {
 public:
  explicit Source(std::string_view text) : all_(tokenize(text)) {
    for (std::size_t position = 0; position < all_.size(); ++position) {
      if (all_[position] == "#") {
        const std::size_t end = end_of_line(all_, position);
        directives.push_back(without_blanks(Tokens(all_).subspan(position, end - position)));
        note_macro(directives.back());
        position = end;
      } else if (!all_[position].is_blank()) {
        code.push_back(all_[position]);
      }
    }
  }

  void replace(const Token& token, std::string_view text) { changes_[token.text.data()] = text; }
  void erase(Tokens tokens) {
    for (const Token& token : tokens) replace(token, "");
  }

  std::string text() const {
    std::string result;
    for (const Token& token : all_) {
      const auto change = changes_.find(token.text.data());
      if (change == changes_.end()) {
        result += token.text;
      } else {
        result.append(change->second).append(std::ranges::count(token.text, '\n'), '\n');  // A literal may span lines.
      }
    }
    return result;
  }

  /// The tokens outside directives, and those of each directive, without blanks.
  std::vector<Token> code;
  std::vector<std::vector<Token>> directives;
  Names device_marks{"__global__", "__device__", "__constant__"};
  Names host_marks{"__host__"};

 private:
  /// If `directive` defines a macro that contains a specifier, the macro's name counts as that specifier too.
  void note_macro(Tokens directive) {
    if (directive.size() < 4 || directive[1] != "define") return;
    for (Names* marks : {&device_marks, &host_marks}) {
      if (mentions(directive.subspan(3), *marks)) marks->insert(directive[2].text);
    }
  }

  std::vector<Token> all_;
  std::map<const char*, std::string_view> changes_;
};

/// A declaration, a definition or a statement.
struct Declaration {
  Tokens all;
  /// The tokens before its braces, "=" or ";", without a template's parameters.
  Tokens head;
  bool is_function = false;

  bool has_body() const { return is_function && all.back() == "}"; }
};

std::size_t after_template_parameters(Tokens tokens) {
  if (tokens.size() < 2 || tokens[0] != "template" || tokens[1] != "<") return 0;
  int depth = 0;
  for (std::size_t position = 1; position < tokens.size(); ++position) {
    if (tokens[position] == "(") {
      position = closing(tokens, position);
    } else if (tokens[position] == "<") {
      ++depth;
    } else if (tokens[position] == ">" && --depth == 0) {
      return position + 1;
    }
  }
  return 0;
}

/// Returns the first declaration in `tokens`, which must not be empty. The opening and the closing of a namespace count
/// as declarations of their own.
Declaration first_declaration(Tokens tokens) {
  const std::size_t start = after_template_parameters(tokens);
  Declaration found{tokens, tokens.subspan(start)};
  bool in_head = true, is_operator = false;
  for (std::size_t position = start; position < tokens.size(); ++position) {
    const Token& token = tokens[position];
    is_operator = (is_operator || token == "operator") && token != "(";
    if (in_head && (is_any(token, {"{", ";", "}"}) || (token == "=" && !is_operator))) {
      found.head = tokens.subspan(start, position - start);
      found.is_function = found.is_function && token != "=";
      in_head = false;
    }
    const bool opens_scope =
        token == "{" && position > 0 && (tokens[0] == "namespace" || tokens[position - 1].kind == Token::Kind::literal);
    if (token == "(") {
      const bool is_attribute = position > 0 && is_any(tokens[position - 1], {"__align__", "alignas", "__attribute__"});
      found.is_function = found.is_function || (in_head && !is_attribute);
      position = closing(tokens, position);
    } else if (token == "{" && !opens_scope) {
      position = closing(tokens, position);
    }
    if (position < tokens.size() && (opens_scope || is_any(token, {";", "}"}) || (token == "{" && found.is_function))) {
      found.all = tokens.first(position + 1);
      break;
    }
  }
  return found;
}

std::vector<Declaration> declarations_in(Tokens tokens) {
  std::vector<Declaration> declarations;
  while (!tokens.empty()) tokens = tokens.subspan(declarations.emplace_back(first_declaration(tokens)).all.size());
  return declarations;
}

/// Gives kernels C++ linkage. With C linkage, a stub's name would not encode the kernel's parameter types.
void drop_c_linkage(Source& source) {
  for (const Declaration& declaration : declarations_in(source.code)) {
    const Tokens tokens = declaration.all;
    if (tokens.size() > 2 && tokens[1] == "\"C\"" && (tokens[2] == "{" || mentions(tokens, source.device_marks))) {
      source.replace(tokens[1], "\"C++\"");
    }
  }
}

void empty_device_bodies(Source& source, Tokens tokens) {
  for (std::size_t position = 0, start = 0; position < tokens.size(); ++position) {
    if (is_any(tokens[position], {";", "{", "}"})) start = position + 1;
    if (!source.device_marks.contains(tokens[position].text)) continue;
    const Declaration function = first_declaration(tokens.subspan(position));
    const Tokens head(&tokens[start], std::to_address(function.head.end()));
    if (!function.has_body() || mentions(head, source.host_marks) || mentions(head, {"constexpr"})) continue;
    const Tokens braces(std::to_address(head.end()), std::to_address(function.all.end()));
    if (braces.size() > 2) source.erase(braces.subspan(1, braces.size() - 2));
    start = (position += function.all.size() - 1) + 1;
  }
}

/// Whether `tokens` name something that device code lacks.
bool needs_host(Tokens tokens) {
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    const Token& token = tokens[position];
    if (is_any(token, {"Var", "VarPtr", "NanoVector", "NanoString", "DECLARE_jit_run", "vector", "string",
                       "cudaStream_t", "cudaError_t"})) {
      return true;
    }
    if (token == "std" && position + 3 < tokens.size() && tokens[position + 1] == ":") {
      const Token& name = tokens[position + 3];
      const bool is_shared = name.text.ends_with("_t") || is_any(name, {"max", "min", "abs", "swap", "numeric_limits"});
      if (!is_shared && (position + 4 == tokens.size() || tokens[position + 4] != "(")) return true;
    }
  }
  return false;
}

bool belongs_on_device(const Source& source, const Declaration& declaration) {
  if (mentions(declaration.all, source.device_marks) || declaration.head.empty()) return true;
  if (needs_host(declaration.all)) return false;
  if (is_any(declaration.all.back(), {"{"}) || mentions(declaration.head, {"constexpr", "typedef", "using"})) {
    return true;
  }
  return !declaration.is_function &&
         mentions(declaration.head, {"const", "struct", "class", "union", "enum", "namespace"});
}

void erase_all(std::string& text, std::string_view part) {
  for (std::size_t position = 0; (position = text.find(part, position)) != std::string::npos;)
    text.erase(position, part.size());
}

/// A kernel's name, with its template's arguments, and its parameters' types.
struct Kernel {
  std::string name;
  std::vector<std::string> parameters;
};

/// Recovers a kernel's signature from the mangled name of its host stub.
Kernel kernel_of(const std::string& stub) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      ::abi::__cxa_demangle(stub.c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) throw ValueError(fmt::format("the kernel {} must not be declared extern \"C\" by a macro", stub));
  std::string text = demangled.get();
  erase_all(text, "__device_stub__");
  erase_all(text, "(anonymous namespace)::");
  if (text.starts_with("void ")) text.erase(0, 5);

  Kernel kernel;
  std::size_t end = text.size() - 1, position = end;
  for (int depth = 0; depth >= 0 && position > 0;) {
    const char c = text[--position];
    depth += (c == ')' || c == '>' ? 1 : 0) - (c == '(' || c == '<' ? 1 : 0);
    if ((depth == 0 && c == ',') || (depth < 0 && position + 1 < end)) {
      kernel.parameters.insert(kernel.parameters.begin(), text.substr(position + 1, end - position - 1));
      end = position;
    }
  }
  kernel.name = text.substr(0, position);
  return kernel;
}

/// Turns kernels into plain device functions. Returns the launch bounds that each had, by its name.
std::map<std::string_view, std::string> demote_kernels(Source& source, Tokens tokens) {
  std::map<std::string_view, std::string> bounds;
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    if (tokens[position] == "__global__") source.replace(tokens[position], "__device__");
    if (tokens[position] != "__launch_bounds__" || position + 1 == tokens.size()) continue;
    const Tokens rest = tokens.subspan(std::min(closing(tokens, position + 1) + 1, tokens.size()));
    const Tokens attribute(&tokens[position], rest.data());
    const auto parameters = std::ranges::find(rest, "(", &Token::text);
    bounds[std::prev(parameters)->text] = text_of(attribute);
    source.erase(attribute);
  }
  return bounds;
}

void erase_launch_settings(Source& source, Tokens tokens) {
  const auto is_triple = [&](std::size_t position, std::string_view bracket) {
    return position + 3 <= tokens.size() && std::ranges::count(tokens.subspan(position, 3), bracket, &Token::text) == 3;
  };
  for (std::size_t first = 0; first < tokens.size(); ++first) {
    if (!is_triple(first, "<")) continue;
    std::size_t last = first;
    while (last < tokens.size() && !is_triple(last, ">")) ++last;
    if (last == tokens.size()) return;
    source.erase(tokens.subspan(first, last + 3 - first));
    first = last;
  }
}

}  // namespace

std::pair<std::string, std::string> split_leading_kernels(std::string_view body) {
  const Source source(body);
  std::size_t end = 0;
  for (const Declaration& declaration : declarations_in(source.code)) {
    if (declaration.all[0].text.starts_with('_') || mentions(declaration.all, source.device_marks)) {
      const std::string_view last = declaration.all.back().text;
      end = last.data() + last.size() - body.data();
    }
  }
  // An #if that holds kernels goes with them, up to its #endif.
  int open_conditionals = 0;
  for (const std::vector<Token>& directive : source.directives) {
    const std::size_t after = directive.back().text.data() + directive.back().text.size() - body.data();
    if (after > end && open_conditionals <= 0) break;
    if (directive.size() > 1) open_conditionals += directive[1].text.starts_with("if") - (directive[1] == "endif");
    end = std::max(end, after);
  }
  // The statements keep their line numbers.
  std::string lead;
  for (const Token& token : tokenize(body.substr(0, end))) {
    const bool renumbers = body.substr(token.text.data() - body.data()).starts_with("#line ");
    const std::string_view rest = body.substr(token.text.data() - body.data());
    lead += renumbers ? std::string(rest.substr(0, rest.find('\n')))
                      : std::string(std::ranges::count(token.text, '\n'), '\n');
  }
  return {std::string(body.substr(0, end)), lead.append(body.substr(end))};
}

std::string host_part(std::string_view text) {
  Source source(text);
  drop_c_linkage(source);
  empty_device_bodies(source, source.code);
  for (const std::vector<Token>& directive : source.directives) empty_device_bodies(source, directive);
  return source.text();
}

std::string device_part(std::string_view text, std::span<const std::string> stubs) {
  Source source(text);
  drop_c_linkage(source);
  const std::map<std::string_view, std::string> bounds = demote_kernels(source, source.code);
  for (const std::vector<Token>& directive : source.directives) {
    demote_kernels(source, directive);
    if (directive.size() > 1 && directive[1] == "include") source.erase(directive);
  }
  for (const Declaration& declaration : declarations_in(source.code)) {
    if (!belongs_on_device(source, declaration)) source.erase(declaration.all);
  }

  std::string result = source.text();
  for (std::size_t index = 0; index < stubs.size(); ++index) {
    const Kernel kernel = kernel_of(stubs[index]);
    std::vector<std::string> parameters, arguments;
    for (const std::string& type : kernel.parameters) {
      arguments.push_back(fmt::format("argument{}", arguments.size()));
      parameters.push_back(fmt::format("jute::Same<{}> {}", type, arguments.back()));
    }
    // A template gets no launch bounds, since they may depend on its parameters. Its name ends in ">", so the lookup
    // fails.
    const auto bound = bounds.find(std::string_view(kernel.name).substr(kernel.name.rfind(':') + 1));
    result += fmt::format("\nextern \"C\" __global__ void {} {}({}) {{ {}({}); }}",
                          bound == bounds.end() ? "" : bound->second, entry_name(index), fmt::join(parameters, ", "),
                          kernel.name, fmt::join(arguments, ", "));
  }
  return result;
}

std::string entry_name(std::size_t index) { return fmt::format("jute_kernel{}", index); }

std::string with_launches_as_calls(std::string_view text) {
  Source source(text);
  drop_c_linkage(source);
  erase_launch_settings(source, source.code);
  for (const std::vector<Token>& directive : source.directives) erase_launch_settings(source, directive);
  return source.text();
}

}  // namespace jute::jit
