#include "jit/custom/includes.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "jit/custom/tokens.h"
#include "jit/ir/error.h"

namespace jute::jit {
namespace {

namespace fs = std::filesystem;

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

constexpr std::string_view kFolderMark = "// -I ", kStandInMark = "// stand-in ", kSystemMark = "// system headers";

bool declares_operators(std::string_view header) { return starts_with_any(header, {"op.h", "ops/", "jit_key.h"}); }
bool declares_allocators(std::string_view header) { return starts_with_any(header, {"executor.h", "mem/"}); }

bool is_jittors(std::string_view header) {
  return declares_operators(header) || declares_allocators(header) ||
         starts_with_any(header, {"var.h",
                                  "var_holder.h",
                                  "var_slices.h",
                                  "node.h",
                                  "common.h",
                                  "types.h",
                                  "graph.h",
                                  "grad.h",
                                  "init.h",
                                  "fused_op.h",
                                  "op_compiler.h",
                                  "event_queue.h",
                                  "misc/",
                                  "opt/",
                                  "type/",
                                  "profiler/",
                                  "utils/log.h",
                                  "utils/str_utils.h",
                                  "helper_cuda.h",
                                  "helper_string.h",
                                  "helper_functions.h",
                                  "fp16_emu.h",
                                  "cublas_wrapper.h",
                                  "cudnn_wrapper.h",
                                  "cusparse_wrapper.h",
                                  "curand_wrapper.h",
                                  "cufft_wrapper.h"});
}

/// Including one of CUDA's libraries is harmless: only its use fails.
bool is_cudas(std::string_view header) {
  return starts_with_any(header, {"cuda.h",
                                  "cuda_runtime",
                                  "cuda_fp16.h",
                                  "cuda_bf16.h",
                                  "device_launch_parameters.h",
                                  "device_functions.h",
                                  "device_atomic_functions.h",
                                  "driver_types.h",
                                  "vector_types.h",
                                  "vector_functions.h",
                                  "thrust/",
                                  "cub/",
                                  "cublas.h",
                                  "cublas_v2.h",
                                  "cusparse.h",
                                  "cusparse_v2.h",
                                  "curand.h",
                                  "curand_kernel.h",
                                  "cudnn.h",
                                  "cufft.h"});
}

void refuse_libraries(Tokens rest, std::string_view name) {
  if (rest.size() < 3 || (rest[0] != "thrust" && rest[0] != "cub") || rest[1] != ":" || rest[2] != ":") return;
  throw ValueError(fmt::format(
      "{}:{}: error: {} is not available; use jt.sort, jt.cumsum or jt.unique around the operator, or write a kernel",
      name, rest[0].line, rest[0] == "cub" ? "CUB" : "Thrust"));
}

}  // namespace

std::string HeaderNeeds::as_comments() const {
  std::string comments = has_system_headers ? fmt::format("{}\n", kSystemMark) : "";
  for (const std::string& folder : folders) comments += fmt::format("{}{}\n", kFolderMark, folder);
  for (const std::string& header : stand_ins) comments += fmt::format("{}{}\n", kStandInMark, header);
  return comments;
}

HeaderNeeds HeaderNeeds::of(std::string_view source) {
  HeaderNeeds needs;
  while (source.starts_with("//")) {
    const std::string_view line = source.substr(0, source.find('\n'));
    if (line.starts_with(kFolderMark)) needs.folders.emplace_back(line.substr(kFolderMark.size()));
    if (line.starts_with(kStandInMark)) needs.stand_ins.emplace(line.substr(kStandInMark.size()));
    needs.has_system_headers = needs.has_system_headers || line == kSystemMark;
    source.remove_prefix(std::min(line.size() + 1, source.size()));
  }
  return needs;
}

fs::path Includes::find(std::string_view header, bool is_quoted, const fs::path& folder) {
  std::vector<fs::path> search_path;
  if (is_quoted || header.starts_with('/')) search_path.push_back(folder);
  // Programs add the CUDA toolkit's folder to their flags, but its headers are only for nvcc.
  if (!mode_.is_cuda || !is_cudas(header)) search_path.insert(search_path.end(), folders_.begin(), folders_.end());
  for (const fs::path& each : search_path) {
    if (std::error_code ignored; is_regular_file(each / header, ignored)) return each / header;
  }
  if (is_jittors(header) || is_cudas(header)) {
    needs.stand_ins.emplace(header);
  } else if (header != "omp.h") {
    needs.has_system_headers = true;
  }
  return {};
}

std::string Includes::inlined(std::string_view source, std::string_view name, const fs::path& folder) {
  const std::string live = without_dead_branches(source, mode_);
  const std::vector<Token> tokens = renumbered(tokenize(live));
  std::string result;
  for (std::size_t position = 0; position < tokens.size(); ++position) {
    const Token& token = tokens[position];
    refuse_libraries(Tokens(tokens).subspan(position), name);
    if (const auto definition = operand_of(tokens, position, "define")) {
      const std::size_t blank = definition->find_first_of(" \t"), value = definition->find_first_not_of(" \t", blank);
      if (value != std::string::npos && definition->find_first_of("\"<") == value) {
        header_macros_[definition->substr(0, blank)] = definition->substr(value);
      }
    }
    std::string operand = operand_of(tokens, position, "include").value_or("");
    const auto macro = header_macros_.find(operand.substr(0, operand.find_first_of(" \t\r/")));
    if (macro != header_macros_.end()) operand = macro->second;
    const std::size_t end = operand.find_first_of("\">", 1);
    const std::string header = end == std::string::npos ? "" : operand.substr(1, end - 1);
    const bool is_left_out = !header.empty() && fs::path(header).filename() == left_out_;
    const fs::path file = header.empty() || is_left_out ? fs::path() : find(header, operand[0] == '"', folder);
    if (file.empty() && !is_left_out) {
      result += token.text;
      continue;
    }

    position = end_of_line(tokens, position) - 1;
    if (std::error_code ignored; is_left_out || !seen_.insert(canonical(file, ignored)).second) continue;
    std::ostringstream text;
    text << std::ifstream(file).rdbuf();
    std::string_view content = text.view();
    // A compiler allows a byte order mark only at the start of a file.
    if (content.starts_with("\xEF\xBB\xBF")) content.remove_prefix(3);
    result += fmt::format("{}#line {} {}", numbered(inlined(content, header, file.parent_path()), header),
                          token.line + 1, as_literal(name));
  }
  return result;
}

std::string Includes::prelude() const {
  const auto line = [](std::string_view file) {
    return fmt::format("#include \"codegen_templates/custom/{}\"\n", file);
  };
  if (std::ranges::any_of(needs.stand_ins, declares_operators)) return line("op.h");
  return std::ranges::any_of(needs.stand_ins, declares_allocators) ? line("executor.h") : "";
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
