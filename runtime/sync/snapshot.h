/// From the pending graph to a Program. Everything here needs the graph's lock.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/ir/program.h"
#include "runtime/graph/node.h"

namespace jute {

/// The nodes that some wanted nodes depend on, in the order of recording, and which of them must be stored.
///
/// Besides what is wanted, that is a costly value that somebody can still reach, and a held cheap one that would
/// otherwise pin about as much memory as it takes, or lengthen a chain that every sync recomputes. The rest stay
/// pending.
class Snapshot {
 public:
  /// It keeps the nodes alive. Each entry of `replaced` is a reference that ends once the Program has run, so it does
  /// not keep a value from being overwritten.
  explicit Snapshot(std::span<Node* const> wanted, std::span<Node* const> replaced = {});
  ~Snapshot();
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// A node's place here is its ValueId.
  std::span<Node* const> nodes() const { return nodes_; }
  bool is_kept(ValueId id) const { return facts_[id].kept; }

  /// Words that are equal only for equal Programs. A loop's steps need no more than these to find their Plan.
  std::vector<std::int64_t> key() const;
  Program program() const;
  std::vector<std::int64_t> arguments() const;

 private:
  struct Facts {
    int uses = 0;
    bool kept = false;
    /// Somebody outside can reach it.
    bool alive = false;
    bool has_run_ancestor = false;
    /// The size of the largest stored value that only this derivation would keep alive.
    std::int64_t pinned_numel = 0;
  };

  void collect(std::span<Node* const> wanted, std::int64_t walk);
  void keep_held_values();
  void keep_reachable_values();

  std::vector<Node*> nodes_;
  std::vector<Facts> facts_;
};

}  // namespace jute
