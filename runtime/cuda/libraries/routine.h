/// What the routines of cuBLASLt and cuDNN share.
#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>

#include "jit/plan/library_problem.h"
#include "runtime/cuda/device.h"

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

/// A library's algorithms for one problem. They have ranks from 0, in the order of the library's advice.
class LibraryRoutine {
 public:
  virtual ~LibraryRoutine() = default;

  virtual int library_version() const = 0;

  /// Makes the algorithm of the next rank ready, and returns the workspace that it needs. Throws a Refusal if there is
  /// none.
  virtual std::size_t prepare_next() = 0;

  /// Whether the algorithms can take these `words`, which are the LibraryCall's arguments.
  virtual bool takes(std::span<const std::int64_t> /*words*/) const { return true; }

  /// Queues an algorithm that is ready, or throws a Refusal with nothing queued. It writes to no operand, so it may run
  /// again and again to be timed.
  virtual void launch(std::size_t rank, std::span<const std::int64_t> words, void* workspace, Stream stream) = 0;
};

/// Each may throw a Refusal. Every tensor's address will be a multiple of `alignment`.
std::unique_ptr<LibraryRoutine> matmul_routine(Device& device, const jit::LibraryProblem& problem, int alignment);
std::unique_ptr<LibraryRoutine> convolution_routine(Device& device, const jit::LibraryProblem& problem, int alignment);
std::unique_ptr<LibraryRoutine> attention_routine(Device& device, const jit::LibraryProblem& problem, int alignment);

/// Returns the version of a library, as 130102 for 13.1.2, from its function for NVIDIA's libraryPropertyType.
int version_from(const auto& get_property) {
  int version = 0;
  for (int major_to_patch = 0; major_to_patch < 3; ++major_to_patch) {
    int part = 0;
    get_property(major_to_patch, &part);
    version = (100 * version) + part;
  }
  return version;
}

}  // namespace jute::cuda
