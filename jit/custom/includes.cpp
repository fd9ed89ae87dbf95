#include "jit/custom/includes.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <optional>
#include <sstream>

#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

namespace fs = std::filesystem;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

bool is_jittors(std::string_view header) {
  return starts_with_any(header, {"var.h", "op.h", "node.h", "executor.h", "common.h", "var_holder.h", "ops/", "mem/",
                                  "misc/", "opt/", "type/", "utils/log.h", "utils/str_utils.h", "cublas_wrapper.h",
                                  "cudnn_wrapper.h", "cusparse_wrapper.h", "curand_wrapper.h"});
}

/// Whether an #include of `header` can be dropped. Including Thrust or CUB is harmless: only their use is refused.
bool has_stand_in(std::string_view header) {
  return starts_with_any(header, {"cuda.h", "cuda_runtime", "cuda_fp16.h", "cuda_bf16.h", "device_launch_parameters.h",
                                  "device_functions.h", "device_atomic_functions.h", "vector_types.h",
                                  "vector_functions.h", "helper_cuda.h", "thrust/", "cub/"});
}

/// Returns the rest of the directive at `position`, if that directive is `word`.
std::optional<std::string> operand_of(Tokens tokens, std::size_t position, std::string_view word) {
  const std::size_t end = end_of_line(tokens, position), start = skip_blanks(tokens, position + 1);
  if (start >= end || tokens[start] != word) return std::nullopt;
  const std::size_t first = std::min(skip_blanks(tokens, start + 1), end);
  return text_of(tokens.subspan(first, end - first));
}

}  // namespace

std::string Includes::inlined(std::string_view source, std::string_view name, const fs::path& folder) {
  const std::vector<Token> tokens = tokenize(source);
  std::string result;
  int renumbering = 0;
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    const Token& token = tokens[position];
    const int line = token.line + renumbering;
    if ((token == "thrust" || token == "cub") && position + 2 < tokens.size() && tokens[position + 1] == ":" &&
        tokens[position + 2] == ":") {
      throw ValueError(
          fmt::format("{}:{}: error: {} is not available; use jt.sort, jt.cumsum or jt.unique around the operator, or "
                      "write a kernel",
                      name, line, token == "cub" ? "CUB" : "Thrust"));
    }
    if (const auto number = token == "#" ? operand_of(tokens, position, "line") : std::nullopt) {
      int next = line + 1;
      std::from_chars(number->data(), number->data() + number->size(), next);
      renumbering = std::clamp(next, 0, 1 << 24) - token.line - 1;
    }
    const std::string operand = token == "#" ? operand_of(tokens, position, "include").value_or("") : "";
    const std::size_t end = operand.find_first_of("\">", 1);
    if (end == std::string::npos) {
      result += token.text;
      continue;
    }

    const std::string header = operand.substr(1, end - 1);
    std::vector<fs::path> search_path = folders_;
    if (operand[0] == '"' || header.starts_with('/')) search_path.insert(search_path.begin(), folder);
    std::error_code ignored;
    const auto found_in =
        std::ranges::find_if(search_path, [&](const fs::path& p) { return is_regular_file(p / header, ignored); });
    if (found_in == search_path.end() && is_jittors(header)) {
      throw ValueError(fmt::format("{}:{}: error: {} is one of Jittor's internal headers, which jute does not have",
                                   name, line, header));
    }
    if (found_in == search_path.end() && !has_stand_in(header)) {
      result += token.text;
      continue;
    }
    position = end_of_line(tokens, position) - 1;
    if (found_in == search_path.end() || !seen_.insert(canonical(*found_in / header, ignored)).second) continue;
    std::ostringstream text;
    text << std::ifstream(*found_in / header).rdbuf();
    std::string_view content = text.view();
    // A compiler allows a byte order mark only at the start of a file.
    if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
    result += fmt::format("#line 1 {}\n{}\n#line {} {}", as_literal(header),
                          inlined(content, header, (*found_in / header).parent_path()), line + 1, as_literal(name));
  }
  return result;
}

std::string advice_on_missing_header(std::string_view diagnostics) {
  const std::size_t end = diagnostics.find("' file not found");
  if (end == std::string_view::npos) return "";
  const std::string_view header = diagnostics.substr(0, end).substr(diagnostics.rfind('\'', end - 1) + 1);
  const auto from_package = [&](std::string_view package, std::string_view more = "") {
    return fmt::format("The header {} is missing. On Debian or Ubuntu: sudo apt install {}{}\n", header, package, more);
  };
  if (header.starts_with("Eigen/")) return from_package("libeigen3-dev", ", and add -I/usr/include/eigen3");
  if (header.starts_with("boost/")) return from_package("libboost-dev");
  if (header.find_first_of("./") == std::string_view::npos ||
      starts_with_any(header,
                      {"math.h", "stdlib.h", "stdio.h", "string.h", "assert.h", "features.h", "sys/", "bits/"})) {
    return from_package("g++", ", for the headers of libstdc++-dev and libc6-dev");
  }
  return fmt::format(
      "The header {} is missing. Install the package that has it, or name its folder: "
      "jt.flags.compile_options = {{\"FLAGS: -Ifolder\": 1}}\n",
      header);
}

}  // namespace jute::jit
