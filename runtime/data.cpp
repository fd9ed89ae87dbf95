#include "runtime/data.h"

#include <fmt/core.h>

#include <utility>

#include "runtime/graph/history.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"
#include "runtime/sync/sync.h"

namespace jute {
namespace {

Var make_leaf_var(Dtype dtype, const Shape& shape) {
  Node* node = make_node({}, dtype, shape);
  return {node, make_history(*node, {}), !shape.empty()};
}

/// Returns a handle of its own, since another thread may repoint the caller's during the wait.
Var synced(Var var) {
  Tape::require_constant(var, "the value of a tensor is read");
  sync_for_host(var);
  return var;
}

std::string name_of_place(Place place) { return place == kHost ? "the host" : fmt::format("GPU {}", place.ordinal); }

}  // namespace

FreshVar make_buffer(Dtype dtype, const Shape& shape) {
  const GraphLock lock;
  Var var = make_leaf_var(dtype, shape);
  Node& node = *var.node();
  flush_if_due(node.bytes());
  node.storage = std::make_shared<Storage>(node.bytes());
  return {std::move(var), node.storage->data()};
}

Var borrow(Dtype dtype, const Shape& shape, std::shared_ptr<void> data, Place place, Borrowing terms) {
  const GraphLock lock;
  Var var = make_leaf_var(dtype, shape);
  var.node()->storage = std::make_shared<Storage>(std::move(data), var.node()->bytes(), place, terms);
  return var;
}

std::shared_ptr<const void> read(const Var& var) {
  const Var value = synced(var);
  const GraphLock lock;
  std::shared_ptr<Storage> storage = value.node()->storage;
  return pin(storage->place() == kHost ? std::move(storage) : storage->copy_at(kHost));
}

void read_into(const Var& var, void* target, Place place) {
  const Var value = synced(var);
  const GraphLock lock;
  value.node()->storage->copy_to(target, place);
}

std::shared_ptr<void> lend(Var& var, Place place) {
  Tape::require_constant(var, "the memory of a tensor is shared");
  if (place == kHost && !is_computed(var)) synced(var);  // Other threads can work until the lock is taken.
  const GraphLock lock;
  sync({&var, 1});
  // Lent memory cannot be failed later, so its bounds checks must be in first.
  if (var.node()->storage->pending_check.result || place == kHost) sync_for_host(var);
  const Node& shared = *var.node();
  if (shared.is_exposed() && shared.storage->place() != place) {
    throw ValueError(fmt::format("this Var's memory is shared with an array on {}, so it cannot also be lent on {}",
                                 name_of_place(shared.storage->place()), name_of_place(place)));
  }
  const bool has_other_readers = !shared.is_exposed() && (shared.references > 1 || shared.storage.use_count() > 1);
  if (has_other_readers || !shared.storage->is_writable()) {
    std::shared_ptr<Storage> copy = shared.storage->copy_at(place);
    Var own(make_node({}, var.dtype(), var.shape()), var.history(), var.has_axes());
    own.node()->storage = std::move(copy);
    var = std::move(own);
  }
  const std::shared_ptr<Storage> storage = brought_to(place, var.node()->storage);
  if (Tape* tape = Tape::current()) tape->note_loan(*var.node());
  storage->begin_loan();
  return {storage->data(), [storage](void*) { storage->end_loan(); }};
}

std::optional<Place> place_of_loan(const Var& var) {
  const GraphLock lock;
  return var.node()->is_exposed() ? std::optional(var.node()->storage->place()) : std::nullopt;
}

}  // namespace jute
