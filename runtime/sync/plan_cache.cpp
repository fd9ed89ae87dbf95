#include "runtime/sync/plan_cache.h"

#include <fmt/core.h>

#include <list>
#include <unordered_map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "jit/backend/kernel_memo.h"
#include "jit/ir/error.h"
#include "runtime/cpu/kernel_store.h"
#include "runtime/cuda/kernel_store.h"
#include "runtime/process/flags.h"
#include "runtime/process/stats.h"
#include "runtime/process/thread_pool.h"
#include "runtime/sync/manifest_writer.h"
#include "runtime/sync/profiler.h"

namespace jute {
namespace {

using Key = std::vector<std::int64_t>;

/// A Plan's memory is about proportional to its key's, so the bound is on the words of all keys.
constexpr std::size_t kMostWords = std::size_t{1} << 21;
constexpr std::size_t kWordsPerEntry = 256;

class PlanCache {
 public:
  std::shared_ptr<LoadedPlan> find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    by_age_.splice(by_age_.end(), by_age_, found->second.age);
    return found->second.plan;
  }

  void insert(Key key, std::shared_ptr<LoadedPlan> plan) {
    words_ += key.size() + kWordsPerEntry;
    while (words_ > kMostWords && !by_age_.empty()) {
      words_ -= by_age_.front()->size() + kWordsPerEntry;
      entries_.erase(entries_.find(*by_age_.front()));
      by_age_.pop_front();
    }
    const auto entry = entries_.emplace(std::move(key), Entry{std::move(plan), {}}).first;
    entry->second.age = by_age_.insert(by_age_.end(), &entry->first);
  }

  jit::KernelMemo& kernel_memo() { return kernel_memo_; }

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const { return XXH3_64bits(key.data(), key.size() * sizeof(key[0])); }
  };
  struct Entry {
    std::shared_ptr<LoadedPlan> plan;
    std::list<const Key*>::iterator age;
  };

  std::unordered_map<Key, Entry, Hash> entries_;
  /// Least recently used first.
  std::list<const Key*> by_age_;
  std::size_t words_ = 0;
  jit::KernelMemo kernel_memo_;
};

PlanCache& plan_cache() {
  static auto* const never_destroyed = new PlanCache;  // Other threads may still sync at exit.
  return *never_destroyed;
}

}  // namespace

jit::PlanOptions plan_options_for(Place place) {
  if (place != kHost) {
    return {.target = cuda::target_of(cuda::device(place)),
            .fuse = !flags().no_fuse,
            .use_tensorcore = flags().use_tensorcore};
  }
  static const jit::CpuTarget native = jit::target_for(cpu_isa());
  const int lanes = flags().vector_lanes == 0 ? native.lanes : flags().vector_lanes;
  if (lanes != 4 && lanes != 8 && lanes != 16) {
    throw ValueError(fmt::format("flags.vector_lanes is {}; expected 4, 8, 16, or 0 for this machine's own", lanes));
  }
  return {.target = jit::CpuTarget{native.isa, lanes}, .threads = thread_count(), .fuse = !flags().no_fuse};
}

std::shared_ptr<LoadedPlan> plan_for(const Capture& capture, Place place) {
  const jit::PlanOptions options = plan_options_for(place);
  const auto* cpu = std::get_if<jit::CpuTarget>(&options.target);
  Key key = capture.key();
  key.insert(key.end(), {place, cpu != nullptr ? cpu->lanes : 0, options.threads, options.fuse ? 1 : 0,
                         options.use_tensorcore ? 1 : 0, cpu == nullptr && profiler::is_on ? 1 : 0});
  if (auto known = plan_cache().find(key)) {
    ++stats().plans_reused;
    return known;
  }
  const Program program = capture.program();
  record_program(program);
  if (flags().dump_stages) fmt::print(stderr, "{}", jit::describe_plan(program, options, jit::Depth::every_stage));
  jit::Plan plan = jit::make_plan(program, options, plan_cache().kernel_memo());
  auto loaded = cpu != nullptr ? std::make_shared<LoadedPlan>(std::in_place_type<Executable>, std::move(plan), *cpu)
                               : std::make_shared<LoadedPlan>(std::in_place_type<cuda::Executable>, std::move(plan),
                                                              cuda::device(place));
  ++stats().plans_built;
  plan_cache().insert(std::move(key), loaded);
  return loaded;
}

void forget_plans() { plan_cache() = {}; }

}  // namespace jute
