#include "jit/custom/operator_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "cache/blob_store.h"
#include "jit/custom/conditionals.h"
#include "jit/custom/constructors.h"
#include "jit/custom/includes.h"
#include "jit/custom/macros.h"
#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

using File = OperatorSource::File;
using Definitions = MacroScope::Table<std::string>;

std::string name_of(const File& file) { return file.path.filename().native(); }

/// Returns the length of the entry that starts `key`, which follows a "[", without its "]".
std::size_t bracketed_length(std::string_view key) {
  std::size_t length = 0;
  for (int depth = 0; length < key.size() && (key[length] != ']' || depth > 0); ++length) {
    depth += static_cast<int>(key[length] == '[') - static_cast<int>(key[length] == ']');
  }
  return length;
}

Definitions definitions_in(std::string_view key) {
  constexpr std::string_view kOpen = "«", kClose = "»";
  Definitions definitions;
  for (std::size_t start = 0; (start = std::min(key.find('['), key.find(kOpen))) != std::string_view::npos;) {
    const bool is_bracketed = key[start] == '[';
    key.remove_prefix(start + (is_bracketed ? 1 : kOpen.size()));
    const std::string_view entry =
        key.substr(0, is_bracketed ? bracketed_length(key) : std::min(key.find(kOpen), key.find(kClose)));
    key.remove_prefix(entry.size());
    const std::string name(entry.substr(0, entry.find_first_of(":=")));
    if (entry.find_first_of("\r\n") != std::string_view::npos) {
      throw ValueError(fmt::format("jit_prepare defines {} as more than one line", name));
    }
    if (!name.empty()) definitions[name] = entry.substr(std::min(name.size() + 1, entry.size()));
  }
  return definitions;
}

/// Returns `source` under the `definitions`. They are lifted around each #include, since a macro such as T or N would
/// break many a header.
std::string with_definitions(std::string_view source, const Definitions& definitions) {
  std::string define, undefine;
  for (const auto& [name, value] : definitions) {
    define += fmt::format("#define {} {}\n", name, value);
    undefine += fmt::format("#undef {}\n", name);
  }
  const std::vector<Token> tokens = renumbered(tokenize(source));
  std::string result = define + "#line 1\n";
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    if (const auto header = operand_of(tokens, position, "include")) {
      const int line = tokens[position].line;
      result += fmt::format("{}#line {}\n#include {}\n{}#line {}", undefine, line, *header, define, line + 1);
      position = end_of_line(tokens, position) - 1;
    } else {
      result += tokens[position].text;
    }
  }
  return result;
}

/// Returns `source` with no other bytes than ASCII's in its comments and plain literals. A file may be in any encoding,
/// but a manifest is UTF-8.
std::string in_ascii(std::string_view source) {
  std::string result;
  for (const Token& token : tokenize(source)) {
    for (const char letter : token.text) {
      const auto byte = static_cast<unsigned char>(letter);
      if (byte >= 128 && token.kind == Token::Kind::comment) {
        result += '.';
      } else if (byte >= 128 && token.text.starts_with('"')) {
        result += fmt::format("\\{:03o}", byte);
      } else {
        result += letter;
      }
    }
  }
  return result;
}

/// Joins the operator's files into a kernel. `text` stands for its source, and `entry` is the statements that answer a
/// `request`.
CustomKernel kernel_of(const OperatorSource& op, CompileMode mode, std::string_view text, std::string_view entry) {
  Includes includes(op.folders, mode);
  includes.leave_out(name_of(op.header));
  const auto whole = [&](const File& file, std::string_view content) {
    return numbered(includes.inlined(content, name_of(file), file.path.parent_path()), name_of(file));
  };
  std::string body = whole(op.header, op.header.text);
  for (const File& helper : op.helpers) body += whole(helper, helper.text);
  body += whole(op.source, text);
  if (op.is_bare) body = fmt::format("namespace jittor {{\n{}}}\n", body);
  body += fmt::format(R"(#line 1 "generated"
namespace jittor {{
static void jute_serve(jute::code_abi::OperatorCall& request) {{
{}
#line 1 "generated"
}}
}}
extern "C" void kernel(jute::code_abi::Call* call) {{
  jute::code_abi::guarded(*call, [&] {{ jittor::jute_serve(*call->request); }});
}})",
                      entry);

  CustomKernel code{.language = mode.is_cuda ? Language::cuda : Language::cpp,
                    .form = mode.is_jit ? CustomKernel::Form::operator_run : CustomKernel::Form::operator_class,
                    .body = in_ascii(body),
                    .body_name = name_of(op.source),
                    .options = op.options};
  if (mode.is_cuda) std::ranges::copy(op.cuda_options, std::back_inserter(code.options));
  return code;
}

ClassDeclaration declaration_of(const OperatorSource& op, CompileMode mode) {
  return class_of(op.name, without_dead_branches(op.header.text, mode), name_of(op.header));
}

/// Returns one line that calls `constructor` if it takes the request's arguments.
std::string attempt(const ClassDeclaration::Constructor& constructor, std::string_view class_name) {
  std::string takes;
  std::vector<std::string> arguments;
  for (const auto& [type, name, default_value] : constructor.parameters) {
    const std::string fallback = fmt::format(", []() -> __remove_cvref({}) {{ return {}; }}()", type, default_value);
    takes += fmt::format("auto argument{} = binder.take<{}>({}{}); ", arguments.size(), type, as_literal(name),
                         default_value.empty() ? "" : fallback);
    arguments.push_back(fmt::format("static_cast<jute::Same<{}>&&>(argument{})", type, arguments.size()));
  }
  return fmt::format("{{ jute::code_abi::Binder binder(request.arguments); {}if (binder.fits()) return new {}({}); }}",
                     takes, class_name, fmt::join(arguments, ", "));
}

}  // namespace

CustomKernel class_kernel(const OperatorSource& op, Language language) {
  const CompileMode mode{.is_jit = false, .is_cuda = language == Language::cuda};
  const ClassDeclaration declaration = declaration_of(op, mode);
  std::string attempts;
  std::vector<std::string> signatures;
  for (const ClassDeclaration::Constructor& constructor : declaration.constructors) {
    attempts += fmt::format("#line {} {}\n{}\n", constructor.line, as_literal(name_of(op.header)),
                            attempt(constructor, declaration.name));
    signatures.push_back(fmt::format("({})", constructor.signature));
  }
  const std::string entry = fmt::format(R"(request.signatures = {1};
request.gives_list = {2};
jute::code_abi::serve<{0}>(request, [&]() -> {0}* {{
{3}return nullptr;
}});)",
                                        declaration.name, as_literal(fmt::format("{}", fmt::join(signatures, " or "))),
                                        op.header.text.find("multiple_outputs") != std::string::npos, attempts);
  return kernel_of(op, mode, op.source.text, entry);
}

CustomKernel run_kernel(const OperatorSource& op, Language language, std::string_view key, bool is_large) {
  const CompileMode mode{.is_jit = true, .is_cuda = language == Language::cuda};
  const Definitions definitions = definitions_in(key);
  MacroScope scope{.values = definitions, .has_own_arrays = true};
  scope.values.insert({{"index_t", is_large ? "int64" : "int32"}, {"JIT", "1"}});
  scope.values[mode.is_cuda ? "JIT_cuda" : "JIT_cpu"] = "1";
  const std::string text = expand_macros(without_dead_branches(op.source.text, mode), name_of(op.source), scope);
  CustomKernel code = kernel_of(op, mode, with_definitions(text, definitions),
                                fmt::format("static_cast<{}*>(request.op)->jit_run();", declaration_of(op, mode).name));
  code.is_large = is_large;
  // A process links equal kernels once, so one that belongs to another class must differ.
  code.body += fmt::format("\n// of the class {}", to_string(cache::key_of({class_kernel(op, language).body})));
  return code;
}

}  // namespace jute::jit
