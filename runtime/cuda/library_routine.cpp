#include "runtime/cuda/library_routine.h"

#include <bit>
#include <cstdlib>
#include <map>
#include <string_view>
#include <tuple>
#include <utility>

#include "jit/cuda/libraries.h"
#include "runtime/cuda/libraries/method.h"

namespace jute::cuda {
namespace {

/// No kernel of the libraries gains from addresses aligned to more bytes than this.
constexpr int kFullAlignment = 16;
constexpr std::size_t kMostRemembered = 4096;

bool is_matmul(const jit::LibraryProblem& problem) { return std::holds_alternative<jit::MatmulProblem>(problem.work); }

/// Returns null if the library declines. Choosing takes up to milliseconds, and many Plans have the same layers.
std::shared_ptr<LibraryRoutine> choose(Device& device, const jit::LibraryProblem& problem, Conditions conditions) {
  using Key = std::tuple<int, jit::LibraryProblem, Conditions>;
  static auto* const remembered = new std::map<Key, std::shared_ptr<LibraryRoutine>>;  // It outlives the libraries.
  const Key key{device.ordinal(), problem, conditions};
  if (const auto found = remembered->find(key); found != remembered->end()) return found->second;
  if (remembered->size() == kMostRemembered) remembered->clear();
  try {
    return (*remembered)[key] = (is_matmul(problem) ? choose_matmul : choose_convolution)(device, problem, conditions);
  } catch (const std::runtime_error&) {  // Declined, or so old that it lacks a function.
    return (*remembered)[key] = nullptr;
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
      return routine && routine->launch(words, workspace);
    } catch (const Declined&) {
      return false;
    }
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
