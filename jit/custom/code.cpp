#include "jit/custom/code.h"

#include <fmt/format.h>

#include "cache/blob_store.h"
#include "jit/custom/compiler.h"
#include "jit/custom/cuda_split.h"
#include "jit/custom/includes.h"
#include "jit/custom/macros.h"
#include "jit/custom/teams.h"
#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

struct Options {
  std::vector<std::filesystem::path> folders;
  std::string definitions;
};

Options read_options(const std::vector<std::string>& words) {
  Options options;
  for (auto word = words.begin(); word != words.end(); ++word) {
    const std::string flag = word->starts_with("-isystem") ? "-isystem" : word->substr(0, 2);
    if (flag != "-I" && flag != "-isystem" && flag != "-D" && flag != "-U") continue;
    std::string value = *word == flag && word + 1 != words.end() ? *++word : word->substr(flag.size());
    if (value.empty() || value.find_first_of("\r\n") != std::string::npos) {
      throw ValueError(fmt::format("the option {} should be followed by one line of text", flag));
    }
    if (flag == "-I" || flag == "-isystem") {
      options.folders.emplace_back(value);
    } else if (flag == "-U") {
      options.definitions += fmt::format("#undef {}\n", value);
    } else {
      const std::size_t equals = value.find('=');
      options.definitions += "#define " + (equals == std::string::npos ? value + " 1" : value.replace(equals, 1, " "));
      options.definitions += '\n';
    }
  }
  return options;
}

/// Declares the names by which the user's code refers to its tensors.
class Signature {
 public:
  explicit Signature(const CustomKernel& code) : may_overlap_(code.may_overlap) {
    for (int k = 0; const CustomKernel::Operand& input : code.inputs) add(fmt::format("in{}", k++), input, true);
    for (int k = 0; const CustomKernel::Operand& output : code.outputs) add(fmt::format("out{}", k++), output, false);
    scope.aliases.insert(code.aliases.begin(), code.aliases.end());
    scope.aliases["out"] = "out0";
    scope.values["ARGS_DEF"] = fmt::format("{}", fmt::join(parameters_, ", "));
    scope.values["ARGS"] = fmt::format("{}", fmt::join(names_, ", "));
    scope.values["PRECALC"] = strides_;
    scope.values["index_t"] = code.is_large ? "int64" : "int32";
  }

  /// Returns a function with `body`, and the entry point that calls it. Sizes and pointers are the function's
  /// parameters, so that the optimiser knows which pointers do not alias, and can tell which are written through.
  std::string around(std::string_view body) const {
    std::string objects = objects_;
    for (const auto& [alias, tensor] : scope.aliases) {
      if (!scope.ranks.contains(alias)) objects += fmt::format("Var* const {} = {}; ", alias, tensor);
    }
    return fmt::format(R"(#line 1 "generated"
extern "C" void jute_run(jute::code_abi::Call& jute_call, {parameters}) {{
const jute::code_abi::Data data{{jute_call}}; {{ {objects}{strides} {{
{body}
}} }} }}
#line 1 "generated"
}}
extern "C" void kernel(jute::code_abi::Call* call) {{
  jute::code_abi::guarded(*call, [&] {{ jittor::jute_run(*call, {arguments}); }});
}}
)",
                       fmt::arg("parameters", fmt::join(parameters_, ", ")), fmt::arg("objects", objects),
                       fmt::arg("strides", strides_), fmt::arg("body", body),
                       fmt::arg("arguments", fmt::join(arguments_, ", ")));
  }

  MacroScope scope;
  std::string declarations;

 private:
  void add(const std::string& name, const CustomKernel::Operand& operand, bool is_input) {
    const std::size_t index = scope.ranks.size();
    scope.ranks[name] = operand.rank;
    scope.values[name + "_dim"] = std::to_string(operand.rank);
    scope.values[name + "_type"] = name_of(operand.dtype);
    declarations +=
        fmt::format("using {0}_type = {1};\n#define {0}_dim {2}\n", name, name_of(operand.dtype), operand.rank);
    // An input's Var is a copy that points to the parameter, so that a write through `in0->ptr` shows there too.
    objects_ += is_input ? fmt::format(
                               "Var jute_{0} = jute_call.tensors[{1}]; jute_{0}.mem_ptr = {0}_p; "
                               "Var* const {0} = &jute_{0}; ",
                               name, index)
                         : fmt::format("Var* const {} = jute_call.tensors + {}; ", name, index);

    const auto add_parameter = [&](std::string_view type, const std::string& parameter, std::string_view member) {
      parameters_.push_back(fmt::format("{} {}", type, parameter));
      names_.push_back(parameter);
      arguments_.push_back(fmt::format("call->tensors[{}].{}", index, member));
    };
    add_parameter(name + (may_overlap_ ? "_type*" : "_type* __restrict__"), name + "_p", "ptr<" + name + "_type>()");
    for (int axis = 0; axis < operand.rank; ++axis) {
      add_parameter("index_t", fmt::format("{}_shape{}", name, axis), fmt::format("shape[{}]", axis));
    }
    strides_ += fmt::format("const index_t {}_stride{} = 1; ", name, operand.rank - 1);
    for (int axis = operand.rank - 1; axis > 0; --axis) {
      strides_ += fmt::format("const index_t {0}_stride{1} = {0}_stride{2} * {0}_shape{2}; ", name, axis - 1, axis);
    }
  }

  bool may_overlap_;
  std::vector<std::string> parameters_, names_, arguments_;
  std::string objects_, strides_;
};

/// Returns the user's text as the body of a kernel.
std::string arranged(const CustomKernel& code, const Signature& signature, std::string_view header,
                     std::string_view header_name, std::string_view body) {
  if (code.form != CustomKernel::Form::statements) return std::string(body);
  const bool is_cuda = code.language == Language::cuda;
  const auto [kernels, statements] =
      is_cuda ? split_leading_kernels(body) : std::pair(std::string(), std::string(body));
  return fmt::format("{}{}{}{}", numbered(header, header_name), numbered("namespace jittor {", "generated"),
                     numbered(kernels, code.body_name), signature.around(numbered(statements, code.body_name)));
}

}  // namespace

std::string source_of(const CustomKernel& code) {
  const bool is_cuda = code.language == Language::cuda, is_whole = code.form != CustomKernel::Form::statements;
  const CompileMode mode{.is_jit = code.form != CustomKernel::Form::operator_class, .is_cuda = is_cuda};
  const Options options = read_options(code.options);
  Signature signature(code);
  const std::string_view header_name = is_cuda ? "cuda_header" : "cpu_header";
  std::string header = expand_macros(code.header, header_name, signature.scope);
  std::string body = is_whole ? code.body : expand_macros(code.body, code.body_name, signature.scope);

  Includes includes(options.folders, mode);
  if (is_whole) includes.needs.stand_ins.emplace("op.h");
  const std::string definitions = includes.inlined(options.definitions, "options");  // One may name a header.
  std::string whole_header = includes.inlined(header, header_name), whole_body = includes.inlined(body, code.body_name);
  HeaderNeeds needs = includes.needs;
  std::string hash;
  if (is_cuda) {
    header = std::move(whole_header);
    body = std::move(whole_body);
  } else {
    // For the CPU, Clang reads the headers itself, since a library may include one file many times or through a macro.
    // The inlined text serves only as a hash, which changes the cache key when a header changes.
    needs.folders.assign(options.folders.begin(), options.folders.end());
    hash = fmt::format("// with headers {}\n", to_string(cache::key_of({whole_header, whole_body})));
  }
  return fmt::format("{}{}{}{}using index_t = {};\n{}{}{}", needs.as_comments(), hash, includes.prelude(),
                     definitions_of(mode), code.is_large ? "int64" : "int32", signature.declarations, definitions,
                     with_teams_in_turn(arranged(code, signature, header, header_name, body)));
}

}  // namespace jute::jit
