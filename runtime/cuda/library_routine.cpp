#include "runtime/cuda/library_routine.h"

#include <fmt/core.h>

#include <bit>
#include <cstdlib>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/method.h"
#include "runtime/process/stats.h"
#include "runtime/process/warnings.h"

namespace jute::cuda {
namespace {

/// No kernel of the libraries gains from addresses aligned to more bytes than this.
constexpr int kFullAlignment = 16;
constexpr std::size_t kMostRemembered = 4096;

bool is_matmul(const jit::LibraryProblem& problem) { return std::holds_alternative<jit::MatmulProblem>(problem.work); }

void note_failure(const std::exception& error) {
  ++stats().library_refusals;
  warn_once_later(fmt::format("{}, so jute's own kernels do that work, which may be much slower", error.what()));
}

/// A library takes some of the GPU's memory for itself, and has no one status for finding none.
std::unique_ptr<LibraryRoutine> ask_library(Device& device, const jit::LibraryProblem& problem, Conditions conditions) {
  const auto ask = is_matmul(problem) ? choose_matmul : choose_convolution;
  try {
    return ask(device, problem, conditions);
  } catch (const Declined&) {
    throw;
  } catch (const Refusal&) {
    device.release_cached_memory();
    return ask(device, problem, conditions);
  }
}

/// Returns null if the library refuses. Choosing takes up to milliseconds, and many Plans have the same layers, so a
/// choice is remembered. A failure is not, since it may pass.
std::shared_ptr<LibraryRoutine> choose(Device& device, const jit::LibraryProblem& problem, Conditions conditions) {
  using Key = std::tuple<int, jit::LibraryProblem, Conditions>;
  static auto* const remembered = new std::map<Key, std::shared_ptr<LibraryRoutine>>;  // It outlives the libraries.
  const Key key{device.ordinal(), problem, conditions};
  if (const auto found = remembered->find(key); found != remembered->end()) return found->second;
  if (remembered->size() == kMostRemembered) remembered->clear();
  try {
    return remembered->emplace(key, ask_library(device, problem, conditions)).first->second;
  } catch (const Declined&) {
    ++stats().library_refusals;
    return (*remembered)[key] = nullptr;
  } catch (const std::runtime_error& error) {  // A Refusal, or a library so old that it lacks a function.
    note_failure(error);
    return nullptr;
  }
}

/// A library chooses its kernels by the alignment of their addresses, which only a launch knows: a slice's offset is an
/// argument. The routine for a worse alignment may use no more workspace than the fully aligned one.
class ByAlignment final : public LibraryRoutine {
 public:
  ByAlignment(Device& device, const jit::LibraryProblem& problem, std::shared_ptr<LibraryRoutine> aligned)
      : device_(device), problem_(problem), aligned_(std::move(aligned)) {}

  std::size_t workspace_bytes() const override { return aligned_->workspace_bytes(); }

  bool launch(std::span<const std::int64_t> words, void* workspace) override {
    const bool ends_with_scalar = is_matmul(problem_) && std::get<jit::MatmulProblem>(problem_.work).has_floor;
    std::uint64_t bits = kFullAlignment;
    for (const std::int64_t address : words.first(words.size() - (ends_with_scalar ? 1 : 0))) bits |= address;
    const int alignment = 1 << std::countr_zero(bits);
    const auto routine =
        alignment == kFullAlignment ? aligned_ : choose(device_, problem_, {alignment, workspace_bytes()});
    try {
      if (!routine || !routine->launch(words, workspace)) return false;
      ++stats().library_calls;
      return true;
    } catch (const Declined&) {
      ++stats().library_refusals;
    } catch (const Refusal& failure) {
      note_failure(failure);
    }
    return false;
  }

 private:
  Device& device_;
  jit::LibraryProblem problem_;
  std::shared_ptr<LibraryRoutine> aligned_;
};

}  // namespace

std::unique_ptr<LibraryRoutine> prepare_routine(Device& device, const jit::LibraryProblem& problem) {
  const char* generated_only = std::getenv("JUTE_CUDA_GENERATED_ONLY");
  if (generated_only != nullptr && std::string_view(generated_only) == "1") return nullptr;
  if (!jit::nvidia_library(is_matmul(problem) ? jit::Nvidia::cublas_lt : jit::Nvidia::cudnn)) return nullptr;
  // cuBLASLt's documentation advises 32 MiB for an H100.
  const std::size_t most_workspace_bytes = std::size_t{is_matmul(problem) ? 32U : 512U} << 20;
  std::shared_ptr<LibraryRoutine> aligned = choose(device, problem, {kFullAlignment, most_workspace_bytes});
  return aligned ? std::make_unique<ByAlignment>(device, problem, std::move(aligned)) : nullptr;
}

}  // namespace jute::cuda
