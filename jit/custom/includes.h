/// What the user's source includes.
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

  /// `source`, which messages call `name`, with each such header in the place of its first #include, and without CUDA's
  /// own headers, for which jute has stand-ins.
  std::string inlined(std::string_view source, std::string_view name, const std::filesystem::path& folder = ".");

 private:
  std::vector<std::filesystem::path> folders_;
  std::set<std::filesystem::path> seen_;
};

/// If Clang's `diagnostics` say that a header is missing, a sentence on how to get it.
std::string advice_on_missing_header(std::string_view diagnostics);

}  // namespace jute::jit
