/// What the routines of cuBLASLt and cuDNN share.
#pragma once

#include <cstddef>
#include <memory>
#include <stdexcept>

#include "jit/plan/library_problem.h"
#include "runtime/cuda/library_routine.h"

namespace jute::cuda {

/// A library has refused a call. Generated kernels then do the work, so users never see this error.
struct Declined : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A function of a library. Calling it throws Declined on failure, and `attempt` gives the status instead.
template <class... Parameters>
struct LibraryEntry {
  const char* symbol;
  int (*attempt)(Parameters...) = nullptr;

  void operator()(Parameters... arguments) const {
    if (attempt(arguments...) != 0) throw Declined(symbol);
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

/// Each gives the library's choice under `conditions`, or throws Declined. Its `launch` may throw Declined too.
std::unique_ptr<LibraryRoutine> choose_matmul(Device& device, const jit::LibraryProblem& problem,
                                              Conditions conditions);
std::unique_ptr<LibraryRoutine> choose_convolution(Device& device, const jit::LibraryProblem& problem,
                                                   Conditions conditions);

}  // namespace jute::cuda
