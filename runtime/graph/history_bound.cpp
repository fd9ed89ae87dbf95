#include "runtime/graph/history_bound.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "runtime/graph/history.h"
#include "runtime/process/stats.h"

namespace jute {
namespace {

/// Measuring walks over all history, so it is repeated only after memory has grown by this much.
constexpr std::int64_t kGrowthBetweenWalks = kMostUnmarkedHistoryBytes / 8;

constinit int users_of_history = 0;
/// A ring of the newest History's sequence number at each of the last syncs.
constinit std::array<std::int64_t, kSyncsThatHistoryOutlives> newest_at_sync{};
constinit int latest_sync = 0;
constinit std::int64_t least_footprint = 0;

/// An upper bound on the memory that history keeps alive.
std::int64_t footprint() { return stats().live_bytes + (stats().history_length * std::int64_t{sizeof(History)}); }

/// Returns the histories that have no held, marked ancestor, oldest first.
std::vector<History*> histories_that_lead_to_no_mark() {
  const std::int64_t leads_to_mark = new_walk();
  const auto reaches_mark = [&](const Edge& edge) {
    const History* parent = edge.parent;
    return parent != nullptr && ((parent->is_marked && parent->handles > 0) || parent->visited_in == leads_to_mark);
  };
  std::vector<History*> unmarked;
  for (History* history = oldest_history(); history != nullptr; history = history->newer) {
    if (std::ranges::any_of(history->edges, reaches_mark)) {
      history->visited_in = leads_to_mark;
    } else {
      unmarked.push_back(history);
    }
  }
  return unmarked;
}

/// The memory that `history` keeps alive, less what a handle holds anyway and what `walk` has counted already.
std::int64_t bytes_pinned_by(const History& history, std::int64_t walk) {
  std::size_t bytes = sizeof(History);
  SmallVector<Node*, 16> pending{history.saved_result};
  for (const Edge& edge : history.edges) {
    pending.push_back(edge.saved);
    // What a custom rule keeps is hidden. Most keep their inputs.
    if (history.custom && edge.parent != nullptr) bytes += edge.parent->shape.numel() * size_of(edge.parent->dtype);
  }
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || node->handles > 0 || std::exchange(node->visited_in, walk) == walk) continue;
    bytes += sizeof(Node) + (node->storage ? node->bytes() : 0);
    for (Node* operand : node->operands) pending.push_back(operand);
  }
  return static_cast<std::int64_t>(bytes);
}

/// Frees the histories that lead to no mark, except the newest kMostUnmarkedHistoryBytes of them and any whose
/// sequence number is past `newest_to_free`.
void free_excess(std::int64_t newest_to_free) {
  std::vector<History*> excess = histories_that_lead_to_no_mark();
  const std::int64_t walk = new_walk();
  for (std::int64_t kept = 0; !excess.empty(); excess.pop_back()) {
    kept += bytes_pinned_by(*excess.back(), walk);
    if (kept > kMostUnmarkedHistoryBytes && excess.back()->sequence <= newest_to_free) break;
  }
  free_rules(excess);
}

}  // namespace

void bound_history() {
  // Reading several results of one stretch of work counts as one sync.
  if (users_of_history > 0 || newest_at_sync[latest_sync] == last_history_sequence()) return;
  latest_sync = (latest_sync + 1) % kSyncsThatHistoryOutlives;
  const std::int64_t newest_to_free = std::exchange(newest_at_sync[latest_sync], last_history_sequence());

  least_footprint = std::min(least_footprint, footprint());
  const bool has_old_history = oldest_history() != nullptr && oldest_history()->sequence <= newest_to_free;
  if (!has_old_history || footprint() < std::max(kMostUnmarkedHistoryBytes, least_footprint + kGrowthBetweenWalks)) {
    return;
  }
  free_excess(newest_to_free);
  least_footprint = footprint();
}

HistoryInUse::HistoryInUse() { ++users_of_history; }

HistoryInUse::~HistoryInUse() { --users_of_history; }

}  // namespace jute
