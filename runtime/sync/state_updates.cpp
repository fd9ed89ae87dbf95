#include "runtime/sync/state_updates.h"

#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/graph/node.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"
#include "runtime/sync/faults.h"

namespace jute {
namespace {

struct Update {
  Node* previous;
  std::int64_t thread;
};

/// By the updated node. Both nodes are retained.
std::unordered_map<Node*, Update>& updates() {
  static auto* const never_destroyed = new std::unordered_map<Node*, Update>;
  return *never_destroyed;
}

/// Redefines `updated` as equal to `previous`, and clears its failure.
void take_previous_value(Node& updated, Node& previous) {
  settle_as_failed(updated, nullptr);
  updated.operation = {.kind = Kind::reshape};
  add_operand(updated, previous);
}

/// Forgets each update for which `is_over(updated, update)` holds.
void forget_if(const auto& is_over) {
  // Releasing a node may run the user's code, so that waits until the map is in order again.
  RetainedNodes ended;
  std::erase_if(updates(), [&](const auto& entry) {
    if (!is_over(*entry.first, entry.second)) return false;
    for (Node* node : {entry.first, entry.second.previous}) {
      ended.add(*node);
      release(*node);
    }
    return true;
  });
}

}  // namespace

void note_state_update(const Var& previous, const Var& updated) {
  const GraphLock lock;
  if (!updated.node()->is_pending() || updated.node() == previous.node()) return;
  if (Tape* tape = Tape::current()) tape->note_state_update(*previous.node(), *updated.node());
  retain(*updated.node());
  // Several updates with no sync between them all fall back to the value before the first.
  if (const auto earlier = updates().extract(previous.node())) {
    updates().emplace(updated.node(), earlier.mapped());
    return release(*previous.node());
  }
  retain(*previous.node());
  updates().emplace(updated.node(), Update{previous.node(), thread_serial()});
}

void undo_state_updates() {
  forget_if([](Node& updated, const Update& update) {
    if (update.thread != thread_serial()) return false;
    take_previous_value(updated, *update.previous);
    return true;
  });
}

void finish_state_updates() {
  forget_if([](Node& updated, const Update& update) {
    const bool is_over = !updated.is_pending() || updated.references == 1;
    if (updated.has_failed()) take_previous_value(updated, *update.previous);
    return is_over;
  });
}

}  // namespace jute
