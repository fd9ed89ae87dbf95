#include "runtime/data.h"

#include <cstring>
#include <utility>

#include "runtime/history.h"
#include "runtime/lock.h"
#include "runtime/sync.h"

namespace jute {
namespace {

Var make_leaf_var(Dtype dtype, const Shape& shape) {
  Node* node = make_node({}, dtype, shape);
  return {node, make_history(*node, {})};
}

}  // namespace

FreshVar make_buffer(Dtype dtype, const Shape& shape) {
  const GraphLock lock;
  Var var = make_leaf_var(dtype, shape);
  Node& node = *var.node();
  flush_if_due(node.bytes());
  node.storage = std::make_shared<Storage>(node.bytes());
  return {std::move(var), node.storage->data()};
}

Var borrow(Dtype dtype, const Shape& shape, std::shared_ptr<void> data) {
  const GraphLock lock;
  Var var = make_leaf_var(dtype, shape);
  var.node()->storage = std::make_shared<Storage>(std::move(data));
  return var;
}

std::shared_ptr<const void> read(const Var& var) {
  const GraphLock lock;
  // Another thread may repoint the caller's handle during the wait.
  const Var held = var;  // NOLINT(performance-unnecessary-copy-initialization)
  sync({&held, 1});
  return {held.node()->storage, held.node()->storage->data()};
}

std::shared_ptr<void> lend(Var& var) {
  const GraphLock lock;
  sync({&var, 1});
  const Node& shared = *var.node();
  if (!shared.is_exposed() && (shared.references > 1 || shared.storage.use_count() > 1)) {
    Var own(make_node({}, var.dtype(), var.shape()), var.history());
    own.node()->storage = std::make_shared<Storage>(shared.bytes());
    std::memcpy(own.node()->storage->data(), shared.storage->data(), shared.bytes());
    own.set_scalar(var.is_scalar());
    var = std::move(own);
  }
  const std::shared_ptr<Storage>& storage = var.node()->storage;
  storage->begin_loan();
  return {storage->data(), [storage](void*) { storage->end_loan(); }};
}

}  // namespace jute
