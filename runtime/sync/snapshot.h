/// From the pending graph to a Program. Everything here needs the graph's lock.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/ir/program.h"
#include "runtime/graph/node.h"

namespace jute {

/// The nodes that some wanted nodes depend on, in the order of recording, and which of them must outlive the sync.
///
/// The values that outlive the sync are "kept". The snapshot chooses them, because that depends on handles and
/// histories, which the planner never sees. Besides the wanted values, it keeps:
/// - a costly value that a handle or a history can still reach, so that it never runs twice, or the end of its
///   epilogue in its place;
/// - a held cheap value that, left pending, would pin about as much memory as it takes;
/// - a held cheap value that would lengthen a chain which every sync computes again.
///
/// The other nodes stay pending. What is stored on the way to the kept values is the planner's choice.
class Snapshot {
 public:
  /// Keeps the nodes alive. Each entry of `replaced` is a reference that will be dropped once the Program has run, so
  /// it does not protect its value from being overwritten.
  explicit Snapshot(std::span<Node* const> wanted, std::span<Node* const> replaced = {});
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// A node's position here is its ValueId.
  std::span<Node* const> nodes() const { return nodes_; }
  bool is_kept(ValueId id) const { return facts_[id].kept; }
  /// A Flight that is computing one of the nodes, or null. If there is one, this snapshot must not run.
  Flight* awaited() const { return awaited_; }
  /// Sets each node's `value_id` again, after other snapshots may have changed it.
  void renumber() const;

  /// Returns words that are equal only for equal Programs. They are enough to find a Plan, and cheaper than `program`.
  std::vector<std::int64_t> key() const;
  /// A complex node becomes a real value with one more axis, of size 2.
  Program program() const;
  /// Returns the scalars and offsets that the Program leaves out.
  std::vector<std::int64_t> arguments() const;

 private:
  struct Facts {
    /// How many of the node's references come from within the snapshot.
    int uses = 0;
    const Node* last_user = nullptr;
    bool kept = false;
    /// Whether something outside the snapshot will still refer to the node, directly or through pending nodes.
    bool alive = false;
    /// Whether the node is, or is derived from, one that an earlier sync computed and left pending.
    bool has_run_ancestor = false;
    /// The elements of the largest stored value that only this node's derivation would keep alive.
    std::int64_t pinned_numel = 0;
  };

  void collect(std::span<Node* const> wanted, std::int64_t walk);
  void keep_held_values();
  void keep_reachable_values();
  ValueId end_of_epilogue(const Node& costly) const;

  std::vector<Node*> nodes_;
  std::vector<Facts> facts_;
  Flight* awaited_ = nullptr;
};

}  // namespace jute
