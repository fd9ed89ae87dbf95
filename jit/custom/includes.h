/// Resolves the #include directives of the user's source.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace jute::jit {

/// Follows #include through the user's own headers: those in the -I folders, or named by a path. Conditions are not
/// evaluated. Throws ValueError for Jittor's internal headers, and for calls of Thrust and CUB.
class Includes {
 public:
  explicit Includes(std::vector<std::filesystem::path> folders) : folders_(std::move(folders)) {}

  /// Returns `source` with the first #include of each such header replaced by its text. Includes of CUDA's own headers
  /// are dropped, because jute's prelude stands in for them. Error messages call the source `name`.
  std::string inlined(std::string_view source, std::string_view name, const std::filesystem::path& folder = ".");

 private:
  std::vector<std::filesystem::path> folders_;
  std::set<std::filesystem::path> seen_;
};

/// Returns a sentence on how to get the header that Clang's `diagnostics` report as missing, or an empty string.
std::string advice_on_missing_header(std::string_view diagnostics);

}  // namespace jute::jit
