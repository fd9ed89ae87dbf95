#include "runtime/cuda/library_caller.h"

#include <bit>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "jit/cuda/libraries.h"

namespace jute::cuda {
namespace {

/// No kernel of the libraries gains from addresses aligned to more bytes than this.
constexpr int kFullAlignment = 16;
constexpr std::size_t kMostRemembered = 4096;

bool is_matmul(const jit::LibraryProblem& problem) { return std::holds_alternative<jit::MatmulProblem>(problem.work); }

int alignment_of(const jit::LibraryProblem& problem, std::span<const std::int64_t> words) {
  const bool ends_with_scalar = is_matmul(problem) && std::get<jit::MatmulProblem>(problem.work).has_floor;
  std::uint64_t bits = kFullAlignment;
  for (const std::int64_t address : words.first(words.size() - (ends_with_scalar ? 1 : 0))) bits |= address;
  return 1 << std::countr_zero(bits);
}

/// A library takes some of the GPU's memory for itself, and has no one status for finding none.
std::shared_ptr<AlgorithmChoice> ask_library(Device& device, const jit::LibraryProblem& problem, int alignment) {
  const bool is_attention = std::holds_alternative<jit::AttentionProblem>(problem.work);
  const auto routine_for =
      is_matmul(problem) ? matmul_routine : (is_attention ? attention_routine : convolution_routine);
  const auto ask = [&] {
    return std::make_shared<AlgorithmChoice>(device, routine_for(device, problem, alignment), problem, alignment);
  };
  try {
    return ask();
  } catch (const Declined&) {
    throw;
  } catch (const Refusal&) {
    device.release_cached_memory();
    return ask();
  }
}

/// Returns null if the library refuses. Choosing takes up to milliseconds, and many Plans have the same layers, so a
/// choice is remembered. A failure is not, since it may pass.
std::shared_ptr<AlgorithmChoice> choose(Device& device, const jit::LibraryProblem& problem, int alignment) {
  using Key = std::tuple<int, jit::LibraryProblem, int>;
  static auto* const remembered = new std::map<Key, std::shared_ptr<AlgorithmChoice>>;  // It outlives the libraries.
  const Key key{device.ordinal(), problem, alignment};
  if (const auto found = remembered->find(key); found != remembered->end()) return found->second;
  if (remembered->size() == kMostRemembered) remembered->clear();
  try {
    return remembered->emplace(key, ask_library(device, problem, alignment)).first->second;
  } catch (const Declined& refusal) {
    note_refusal(refusal);
    return (*remembered)[key] = nullptr;
  } catch (const std::runtime_error& error) {  // A Refusal, or a library so old that it lacks a function.
    note_refusal(error);
    return nullptr;
  }
}

}  // namespace

bool has_library_for(const jit::LibraryProblem& problem) {
  const char* generated_only = std::getenv("JUTE_CUDA_GENERATED_ONLY");
  if (generated_only != nullptr && std::string_view(generated_only) == "1") return false;
  return static_cast<bool>(jit::nvidia_library(is_matmul(problem) ? jit::Nvidia::cublas_lt : jit::Nvidia::cudnn));
}

AlgorithmChoice* LibraryCaller::choice_for(Device& device, std::span<const std::int64_t> words) {
  const int alignment = alignment_of(*problem_, words);
  const auto [entry, is_new] = by_alignment_.try_emplace(alignment);
  std::shared_ptr<AlgorithmChoice>& choice = entry->second;
  if (is_new) choice = choose(device, *problem_, alignment);
  return choice && choice->routine().takes(words) ? choice.get() : nullptr;
}

}  // namespace jute::cuda
