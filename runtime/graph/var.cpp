#include "runtime/graph/var.h"

#include "runtime/graph/hints.h"
#include "runtime/graph/history.h"
#include "runtime/graph/node.h"
#include "runtime/graph/tape.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

const Shape kNoAxes;  // NOLINT(bugprone-throwing-static-initialization): an empty one allocates nothing.

}  // namespace

Var::Var(Node* node, History* history, bool has_axes) : node_(node), history_(history), has_axes_(has_axes) {
  if (node_ == nullptr) return;
  const GraphLock lock;
  dtype_ = node_->dtype;
  hold(*node_);
  if (history_ != nullptr) hold(*history_);
}

Var::Var(const Var& other) {
  if (other.node_ == nullptr) return;
  // Another thread may repoint `other` until the lock is ours.
  const GraphLock lock;
  node_ = other.node_;
  history_ = other.history_;
  dtype_ = other.dtype_;
  has_axes_ = other.has_axes_;
  hold(*node_);
  if (history_ != nullptr) hold(*history_);
}

void Var::release() {
  const GraphLock lock;
  if (history_ != nullptr) let_go(*history_);
  let_go(*node_);
}

const Shape& Var::shape() const { return has_axes_ ? node_->shape : kNoAxes; }

bool Var::requires_grad() const {
  const GraphLock lock;
  return is_live(history_);
}

void Var::stop_grad() {
  const GraphLock lock;
  if (history_ == nullptr) return;
  close_shortcuts(*history_);
  stop(*history_);
}

void Var::start_grad() {
  if (!is_inexact(dtype())) return;
  const GraphLock lock;
  Var leaf(node_, make_leaf(dtype(), node_->shape));
  std::swap(history_, leaf.history_);
  mark_as_target();
}

void Var::mark_as_target() {
  const GraphLock lock;
  if (history_ != nullptr) history_->is_marked = true;
}

bool Var::is_marked_as_target() const {
  const GraphLock lock;
  return history_ != nullptr && history_->is_marked;
}

void Var::set_paused(bool is_paused) {
  const GraphLock lock;
  if (history_ != nullptr) history_->is_paused = is_paused && !history_->stopped;
}

bool Var::is_paused() const {
  const GraphLock lock;
  return history_ != nullptr && history_->is_paused;
}

void stop_fuse(const Var& var) {
  const GraphLock lock;
  var.node()->stops_fusion = true;
  Tape* tape = Tape::current();
  if (Trace::Value* value = tape != nullptr ? tape->value_of(*var.node()) : nullptr) value->stops_fusion = true;
}

bool is_stop_fuse(const Var& var) {
  const GraphLock lock;
  return var.node()->stops_fusion;
}

}  // namespace jute
