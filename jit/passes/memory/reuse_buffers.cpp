#include "jit/passes/memory/reuse_buffers.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <numeric>
#include <set>

#include "jit/ir/sizes.h"

namespace jute::jit {
namespace {

/// Hands out pieces of an arena that grows as needed. It takes the smallest gap that fits, and joins neighbouring gaps.
class Arena {
 public:
  std::int64_t take(std::int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      erase(by_offset_.find(offset));
      if (size > bytes) insert(offset + bytes, size - bytes);
      return offset;
    }
    std::int64_t offset = size_;
    if (!by_offset_.empty() && by_offset_.rbegin()->first + by_offset_.rbegin()->second == size_) {
      offset = by_offset_.rbegin()->first;
      erase(std::prev(by_offset_.end()));
    }
    size_ = offset + bytes;
    return offset;
  }

  void give_back(std::int64_t offset, std::int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      bytes += next->second;
      erase(next);
    }
    if (auto previous = by_offset_.lower_bound(offset); previous != by_offset_.begin()) {
      --previous;
      if (previous->first + previous->second == offset) {
        offset = previous->first;
        bytes += previous->second;
        erase(previous);
      }
    }
    insert(offset, bytes);
  }

  std::int64_t size() const { return size_; }

 private:
  void insert(std::int64_t offset, std::int64_t bytes) {
    by_offset_.emplace(offset, bytes);
    by_size_.emplace(bytes, offset);
  }
  void erase(std::map<std::int64_t, std::int64_t>::iterator gap) {
    by_size_.erase({gap->second, gap->first});
    by_offset_.erase(gap);
  }

  std::map<std::int64_t, std::int64_t> by_offset_;
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t size_ = 0;
};

/// Returns the room that `bytes` take in the arena.
std::int64_t padded(std::int64_t bytes, const Policy& policy) {
  constexpr std::int64_t kPageBytes = 4096;
  return round_up(bytes, policy.arena_alignment) + (bytes >= kPageBytes ? policy.arena_stagger : 0);
}

}  // namespace

MemoryLayout reuse_buffers(const Program& program, std::span<const Traffic> launches, const Policy& policy) {
  std::vector<int> last_use(program.size(), -1);
  // How many kernels of a value's last launch read it. They run in any order, so none of several may overwrite it.
  std::vector<int> last_readers(program.size());
  for (int launch = 0; launch < std::ssize(launches); ++launch) {
    for (const ValueId value : launches[launch].writes) last_use[value] = launch;
    for (const ValueId value : launches[launch].reads) {
      last_readers[value] = std::exchange(last_use[value], launch) == launch ? last_readers[value] + 1 : 1;
    }
  }

  MemoryLayout layout{std::vector<Location>(program.size()), std::vector<ValueId>(program.size()), {}};
  std::vector<ValueId>& alias_roots = layout.alias_roots;
  std::iota(alias_roots.begin(), alias_roots.end(), 0);
  // By root: the latest value in its chain.
  std::vector<ValueId> last_alias = alias_roots;
  for (int launch = 0; launch < std::ssize(launches); ++launch) {
    for (const auto& [written, old] : launches[launch].overwrites) {
      const bool dies = !program[old].kept && last_use[old] == launch && last_readers[old] <= 1;
      if (!dies || alias_roots[written] != written || last_alias[alias_roots[old]] != old) continue;
      alias_roots[written] = alias_roots[old];
      last_alias[alias_roots[old]] = written;
    }
  }
  for (ValueId id = 0; id < program.size(); ++id) {
    if (program[id].kind() == Kind::buffer) {
      layout.locations[id].owner = id;
    } else if (program[last_alias[id]].kept) {
      layout.locations[id].owner = last_alias[id];
    }
  }

  std::vector<int> workspace_until;
  for (int launch = 0; launch < std::ssize(launches); ++launch) {
    workspace_until.push_back(launch);
    workspace_until[launches[launch].workspace_from.value_or(launch)] = launch;
  }

  Arena arena;
  std::vector<std::vector<std::pair<std::int64_t, std::int64_t>>> freed_after(launches.size());
  for (int launch = 0; launch < std::ssize(launches); ++launch) {
    const auto take = [&](std::int64_t bytes, int until) {
      const std::int64_t room = padded(bytes, policy);
      return freed_after[until].emplace_back(arena.take(room), room).first;
    };
    for (const ValueId id : launches[launch].writes) {
      if (alias_roots[id] == id && !layout.locations[id].owner) {
        layout.locations[id].offset = take(bytes_of(program[id]), last_use[last_alias[id]]);
      }
    }
    const std::int64_t workspace = launches[launch].workspace_bytes;
    if (const std::optional<int> earlier = launches[launch].workspace_from) {
      layout.workspace_offsets.push_back(layout.workspace_offsets[*earlier]);
    } else {
      layout.workspace_offsets.push_back(workspace > 0 ? take(workspace, workspace_until[launch]) : 0);
    }
    for (const auto& [offset, bytes] : freed_after[launch]) arena.give_back(offset, bytes);
  }
  layout.arena_bytes = arena.size();
  for (ValueId id = 0; id < program.size(); ++id) layout.locations[id] = layout.locations[alias_roots[id]];
  return layout;
}

}  // namespace jute::jit
