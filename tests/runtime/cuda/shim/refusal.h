#pragma once

#include <cstdint>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#include <string_view>

namespace shim {

/// The CUresults that the shim gives.
enum class Code : int {
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNoDevice = 100,
  kInvalidContext = 201,
  kNoBinary = 209,
  kInvalidHandle = 400,
  kNotFound = 500,
  kNotReady = 600,
  kLaunchFailed = 719,
};

struct Refusal : std::runtime_error {
  Refusal(Code code, const std::string& reason) : std::runtime_error(reason), code(code) {}
  Code code;
};

inline void require(bool holds, Code code, const char* reason) {
  if (!holds) throw Refusal(code, reason);
}

inline std::int64_t setting(const char* variable, std::int64_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoll(text) : otherwise;
}

/// Returns the status that `function` is to fail with, or 0. JUTE_SHIM_FAIL=function:status makes every call fail, and
/// function:status:count only that many.
inline int planted_status(std::string_view function) {
  static std::map<std::string, int> failures;
  const char* text = std::getenv("JUTE_SHIM_FAIL");
  if (text == nullptr || !std::string_view(text).starts_with(std::string(function) + ':')) return 0;
  char* rest = nullptr;
  const auto status = static_cast<int>(std::strtol(text + function.size() + 1, &rest, 10));
  return *rest != ':' || failures[text]++ < std::stoi(rest + 1) ? status : 0;
}

}  // namespace shim
