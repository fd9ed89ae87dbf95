/// What the routines of cuBLASLt and cuDNN share.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

#include "jit/plan/library_problem.h"
#include "runtime/cuda/library_routine.h"

namespace jute::cuda {

/// A library has not done what it was asked. Generated kernels then do the work, so no user sees this exception.
struct Refusal : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The library does not support the problem, and never will in this process.
struct Declined : Refusal {
  using Refusal::Refusal;
};

/// A function of a library. Calling it throws on failure, and `attempt` gives the status instead.
template <bool (*kMeansUnsupported)(int status), class... Parameters>
struct LibraryEntry {
  const char* symbol;
  int (*attempt)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    const int status = attempt(arguments...);
    if (status == 0) return;
    const std::string message = fmt::format("{} failed with status {}", symbol, status);
    if (kMeansUnsupported(status)) throw Declined(message);
    throw Refusal(message);
  }
};

/// A descriptor, with the library's function that destroys it.
using Descriptor = std::unique_ptr<void, int (*)(void*)>;

/// What a library may count on when it chooses its kernels.
struct Conditions {
  /// The alignment of every tensor's address, in bytes.
  int alignment;
  std::size_t most_workspace_bytes;

  auto operator<=>(const Conditions&) const = default;
};

/// Each gives the library's choice under `conditions`, or throws a Refusal. Its `launch` may throw one too.
std::unique_ptr<LibraryRoutine> choose_matmul(Device& device, const jit::LibraryProblem& problem,
                                              Conditions conditions);
std::unique_ptr<LibraryRoutine> choose_convolution(Device& device, const jit::LibraryProblem& problem,
                                                   Conditions conditions);

}  // namespace jute::cuda
