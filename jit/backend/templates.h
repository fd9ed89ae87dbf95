/// The files of codegen_templates/, embedded at build time so that kernels compile with nothing on disk.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace jute::jit {

struct TemplateFile {
  /// As a kernel includes it: "codegen_templates/cpu/abi.h".
  std::string_view path;
  /// Followed by a null byte, which compilers expect.
  std::string_view text;
};

std::span<const TemplateFile> template_files();

/// Returns a hash of the paths and texts of the templates in codegen_templates/`folder`/, and of those at the top of
/// codegen_templates/, where the files that all targets share are.
std::string templates_hash(std::string_view folder);

}  // namespace jute::jit
