#pragma once

#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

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

}  // namespace shim
