/// Resolves the #include directives of the user's source.
#pragma once

#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "jit/custom/conditionals.h"

namespace jute::jit {

/// The headers that Clang must be given with a source. A source's first lines say so, as comments, since the source is
/// all that a compiler gets.
struct HeaderNeeds {
  /// The -I folders.
  std::vector<std::string> folders = {};
  /// Headers of Jittor's or of CUDA's. Each is an empty file, because jute's prelude declares what it has of them.
  std::set<std::string> stand_ins = {};
  /// Whether some header is none of those, nor the user's.
  bool has_system_headers = false;

  std::string as_comments() const;
  static HeaderNeeds of(std::string_view source);
};

/// Follows #include through the user's own headers: those in the -I folders, or named by a path. Of the conditions, it
/// evaluates only those that `mode` decides. Throws ValueError for calls of Thrust and CUB.
class Includes {
 public:
  Includes(std::vector<std::filesystem::path> folders, CompileMode mode) : folders_(std::move(folders)), mode_(mode) {}

  /// Returns `source` with the first #include of each such header replaced by its text. Error messages call the source
  /// `name`.
  std::string inlined(std::string_view source, std::string_view name, const std::filesystem::path& folder = ".");

  /// Drops each #include of a file with this name, in any folder.
  void leave_out(std::string file_name) { left_out_ = std::move(file_name); }

  /// Returns the lines that include jute's own headers for the stand-ins that have been seen.
  std::string prelude() const;

  /// Of the sources so far. It has no folders.
  HeaderNeeds needs;

 private:
  /// Returns the file of `header` if it is the user's. Otherwise notes the need, and returns an empty path.
  std::filesystem::path find(std::string_view header, bool is_quoted, const std::filesystem::path& folder);

  std::vector<std::filesystem::path> folders_;
  CompileMode mode_;
  std::string left_out_;
  std::set<std::filesystem::path> seen_;
  /// The macros that stand for a header's name, with its quotes or angle brackets.
  std::map<std::string, std::string> header_macros_;
};

/// Returns a sentence on how to get the header that Clang's `diagnostics` report as missing, or an empty string.
std::string advice_on_missing_header(std::string_view diagnostics);

}  // namespace jute::jit
