#include "runtime/cuda/libraries/algorithm_choice.h"

#include <chrono>
#include <cstdlib>
#include <limits>
#include <string>
#include <string_view>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/process/stats.h"
#include "runtime/process/warnings.h"

namespace jute::cuda {
namespace {

constexpr std::size_t kMostRanks = 4;
constexpr int kTimedRuns = 3;
/// Less work than this takes about as long as a launch, whichever algorithm does it.
constexpr double kLeastTimedMultiplyAdds = 1 << 24;
constexpr float kLeastTimedMilliseconds = 0.01F;
/// A later algorithm wins only by more than the noise.
constexpr float kWinningRatio = 0.97F;

/// What is left of the time that a process may spend on timing. Without a bound, a program whose shapes keep changing
/// would do little else.
constinit double seconds_left = 15;

bool is_worth_timing(const jit::LibraryProblem& problem) {
  const char* setting = std::getenv("JUTE_CUDA_TUNE");
  return (setting == nullptr || std::string_view(setting) != "0") && multiply_adds(problem) >= kLeastTimedMultiplyAdds;
}

/// Each entry is a rank, as one byte.
cache::BlobStore stored_choices() {
  const std::filesystem::path kernels = cache::default_folder();
  return cache::BlobStore(kernels.empty() ? kernels : kernels / "algorithms", std::uint64_t{16} << 20);
}

}  // namespace

AlgorithmChoice::AlgorithmChoice(Device& device, std::unique_ptr<LibraryRoutine> routine,
                                 const jit::LibraryProblem& problem, int alignment)
    : device_(device), routine_(std::move(routine)), workspace_bytes_{routine_->prepare_next()} {
  if (!is_worth_timing(problem)) return;
  const cache::Key key = cache::key_of(
      {device.name(), std::to_string(routine_->library_version()), to_string(problem), std::to_string(alignment)});
  const std::string stored = stored_choices().get(key).value_or("");
  if (stored.size() == 1 && has_rank(static_cast<unsigned char>(stored[0]))) {
    rank_ = static_cast<unsigned char>(stored[0]);
  } else {
    untimed_ = key;
  }
}

bool AlgorithmChoice::launch(std::span<const std::int64_t> words, std::span<char> workspace) {
  if (const std::optional<cache::Key> key = std::exchange(untimed_, std::nullopt); key && seconds_left > 0) {
    device_.wait();
    const auto start = std::chrono::steady_clock::now();
    choose_fastest(*key, words, workspace);
    seconds_left -= std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  try {
    queue(rank_, words, workspace);
  } catch (const Refusal& refusal) {
    if (!queue_another(words, workspace)) {
      note_refusal(refusal);
      return false;
    }
  }
  ++stats().library_calls;
  return true;
}

/// Moves on to the first other algorithm that works, if there is one.
bool AlgorithmChoice::queue_another(std::span<const std::int64_t> words, std::span<char> workspace) {
  for (std::size_t rank = 0; rank < kMostRanks && has_rank(rank); ++rank) {
    if (rank == rank_) continue;
    try {
      queue(rank, words, workspace);
      rank_ = rank;
      return true;
    } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): the first refusal is the one that is reported.
    }
  }
  return false;
}

bool AlgorithmChoice::has_rank(std::size_t rank) {
  try {
    while (workspace_bytes_.size() <= rank) workspace_bytes_.push_back(routine_->prepare_next());
    return true;
  } catch (const Refusal&) {
    return false;
  }
}

void AlgorithmChoice::queue(std::size_t rank, std::span<const std::int64_t> words, std::span<char> workspace,
                            int times) const {
  // The Plan's workspace suits the algorithm that was in use when its run began.
  std::optional<Storage> larger;
  try {
    if (workspace_bytes_[rank] > workspace.size()) larger.emplace(workspace_bytes_[rank], device_.place());
  } catch (const MemoryError& error) {
    throw Refusal(error.what());
  }
  for (; times > 0; --times) {
    routine_->launch(rank, words, larger ? larger->data() : workspace.data(), device_.stream());
  }
}

float AlgorithmChoice::milliseconds_of(std::size_t rank, std::span<const std::int64_t> words,
                                       std::span<char> workspace) const {
  try {
    queue(rank, words, workspace);  // The first run loads the kernels.
    return device_.milliseconds_of([&] { queue(rank, words, workspace, kTimedRuns); }) / kTimedRuns;
  } catch (const Refusal&) {
    return std::numeric_limits<float>::infinity();
  }
}

void AlgorithmChoice::choose_fastest(const cache::Key& key, std::span<const std::int64_t> words,
                                     std::span<char> workspace) {
  float best = milliseconds_of(0, words, workspace);
  for (std::size_t rank = 1; best >= kLeastTimedMilliseconds && rank < kMostRanks && has_rank(rank); ++rank) {
    const float time = milliseconds_of(rank, words, workspace);
    if (time >= kWinningRatio * best) continue;
    best = time;
    rank_ = rank;
  }
  if (best < std::numeric_limits<float>::infinity())
    stored_choices().put(key, std::string(1, static_cast<char>(rank_)));
}

void note_refusal(const std::exception& refusal) {
  ++stats().library_refusals;
  if (dynamic_cast<const Declined*>(&refusal) != nullptr) return;
  warn_once_later(fmt::format("{}, so jute's own kernels do that work, which may be much slower", refusal.what()));
}

}  // namespace jute::cuda
