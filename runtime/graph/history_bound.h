/// Bounds the memory of history. Every float Var may become a gradient's target, so a time loop that takes no gradient
/// would otherwise keep all its steps. Everything here needs the graph's lock.
#pragma once

#include <cstdint>

namespace jute {

inline constexpr std::int64_t kMostUnmarkedHistoryBytes = std::int64_t{256} << 20;
/// History is kept for at least this many syncs, because a large network's forward pass can exceed the bytes alone.
inline constexpr int kSyncsThatHistoryOutlives = 100;

/// Counts one of the user's syncs. Then, of the history that leads to no marked Var, it frees what lies beyond the
/// newest kMostUnmarkedHistoryBytes and has outlived kSyncsThatHistoryOutlives.
void bound_history();

/// While one of these lives, `bound_history` frees nothing: a gradient is being recorded, and its rules may sync.
class HistoryInUse {
 public:
  HistoryInUse();
  ~HistoryInUse();
  HistoryInUse(const HistoryInUse&) = delete;
  HistoryInUse& operator=(const HistoryInUse&) = delete;
};

}  // namespace jute
