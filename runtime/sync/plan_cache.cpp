#include "runtime/sync/plan_cache.h"

#include <fmt/core.h>

#include <list>
#include <optional>
#include <unordered_map>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "jit/backend/kernel_memo.h"
#include "runtime/process/embedder.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"
#include "runtime/sync/manifest_writer.h"

namespace jute {
namespace {

using Key = std::vector<std::int64_t>;

/// A Plan's memory is about proportional to its Program's size, so the bound is on that, in the words of a key.
constexpr std::size_t kMostWords = std::size_t{1} << 21;
constexpr std::size_t kWordsPerValue = 6, kWordsPerEntry = 256;

/// A bounded cache that drops its least recently used entries.
template <class Planned>
class LruCache {
 public:
  /// Returns null on a miss.
  std::shared_ptr<Planned> find(const Key& key) {
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    by_age_.splice(by_age_.end(), by_age_, found->second.age);
    return found->second.plan;
  }

  void insert(Key key, std::shared_ptr<Planned> plan, const Program& program) {
    if (entries_.contains(key)) return;  // Another thread came first.
    const std::size_t words = (kWordsPerValue * program.size()) + kWordsPerEntry;
    words_ += words;
    while (words_ > kMostWords && !by_age_.empty()) {
      const auto oldest = entries_.find(*by_age_.front());
      words_ -= oldest->second.words;
      entries_.erase(oldest);
      by_age_.pop_front();
    }
    const auto entry = entries_.emplace(std::move(key), Entry{std::move(plan), words, {}}).first;
    entry->second.age = by_age_.insert(by_age_.end(), &entry->first);
  }

 private:
  struct Hash {
    std::size_t operator()(const Key& key) const { return XXH3_64bits(key.data(), key.size() * sizeof(key[0])); }
  };
  struct Entry {
    std::shared_ptr<Planned> plan;
    std::size_t words;
    std::list<const Key*>::iterator age;
  };

  std::unordered_map<Key, Entry, Hash> entries_;
  /// Least recently used first.
  std::list<const Key*> by_age_;
  std::size_t words_ = 0;
};

struct PlanCache {
  LruCache<Executable> executables;
  LruCache<const std::vector<jit::Wave>> waves;
  /// Guarded by the CompilerLock.
  jit::KernelMemo kernel_memo;
};

PlanCache& plan_cache() {
  static auto* const never_destroyed = new PlanCache;  // Other threads may still sync at exit.
  return *never_destroyed;
}

Key with_options(Key key, const Device& device, const jit::PlanOptions& options) {
  const Place place = device.place();
  key.insert(key.end(), {static_cast<int>(place.kind), place.ordinal, flags().vector_lanes, options.threads,
                         options.fuse ? 1 : 0, options.use_tensorcore ? 1 : 0,
                         options.convolutions_use_tensorcore.value_or(options.use_tensorcore) ? 1 : 0});
  return key;
}

std::shared_ptr<Executable> reused(const Key& key) {
  std::shared_ptr<Executable> known = plan_cache().executables.find(key);
  if (known) ++stats().plans_reused;
  return known;
}

std::shared_ptr<Executable> built(Key key, const Program& program, Device& device, const jit::PlanOptions& options) {
  add_to_manifests(program);
  if (flags().dump_stages) fmt::print(stderr, "{}", jit::describe_plan(program, options, jit::Depth::every_stage));
  std::shared_ptr<Executable> loaded;
  {
    std::optional<GraphUnlock> unlock;
    if (GraphLock::is_outermost() && device.place() == kHost) unlock.emplace();
    const Waiting waiting;
    const CompilerLock lock;
    loaded = device.load(jit::make_plan(program, options, plan_cache().kernel_memo), options.target);
  }
  ++stats().plans_built;
  plan_cache().executables.insert(std::move(key), loaded, program);
  return loaded;
}

}  // namespace

Key plan_key(const Snapshot& snapshot, const Device& device, const jit::PlanOptions& options) {
  return with_options(snapshot.key(), device, options);
}

std::shared_ptr<Executable> executable_for(const Snapshot& snapshot, Device& device) {
  const jit::PlanOptions options = device.plan_options();
  Key key = plan_key(snapshot, device, options);
  if (auto known = reused(key)) return known;
  return built(std::move(key), snapshot.program(), device, options);
}

std::shared_ptr<Executable> executable_for(const Program& program, std::int64_t serial, Device& device,
                                           const jit::PlanOptions& options) {
  Key key = with_options({-serial}, device, options);  // No snapshot's key starts with a negative word.
  if (auto known = reused(key)) return known;
  return built(std::move(key), program, device, options);
}

std::shared_ptr<const std::vector<jit::Wave>> waves_for(const Snapshot& snapshot, const Device& device) {
  const jit::PlanOptions options = device.plan_options();
  Key key = plan_key(snapshot, device, options);
  if (auto known = plan_cache().waves.find(key)) return known;
  const Program program = snapshot.program();
  auto waves = std::make_shared<const std::vector<jit::Wave>>(jit::plan_waves(program, options));
  plan_cache().waves.insert(std::move(key), waves, program);
  return waves;
}

void forget_plans() {
  const CompilerLock lock;
  plan_cache() = {};
}

}  // namespace jute
