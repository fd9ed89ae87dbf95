/// Var, the tensor that users hold.
#pragma once

#include <cstdint>
#include <utility>

#include "jit/ir/dtype.h"
#include "jit/ir/error.h"
#include "jit/ir/shape.h"
#include "jit/ir/small_vector.h"

namespace jute {

struct Node;
struct History;

/// A handle on an immutable tensor, computed or pending, and on the history that its gradient flows through.
/// "In place" means assigning to the handle. A C++ copy is the same tensor to `grad`; `alias` makes another.
class Var {
 public:
  /// An undefined Var, which stands for an absent operand or gradient.
  Var() = default;
  Var(const Var& other);
  Var(Var&& other) noexcept { swap(other); }
  Var& operator=(Var other) noexcept {
    swap(other);
    return *this;
  }
  ~Var() {
    if (node_ != nullptr) release();
  }

  bool defined() const { return node_ != nullptr; }
  const Shape& shape() const;
  Dtype dtype() const { return dtype_; }
  int rank() const { return shape().rank(); }
  std::int64_t numel() const { return shape().numel(); }

  /// The shapes [] and [1] have the same node, so the compiler never meets a tensor without axes, and a reshape between
  /// the two records nothing. `set_has_axes` is that reshape, and takes only a Var of one of those shapes.
  bool has_axes() const { return has_axes_; }
  void set_has_axes(bool has_axes) { has_axes_ = has_axes; }

  /// True of every float or complex Var that was neither stopped nor made under no_grad.
  bool requires_grad() const;
  /// Makes the Var "stopped": no gradient flows through it, even in graphs that were built through it already.
  void stop_grad();
  /// Makes a float or complex Var a new leaf, and marks it as a target. Earlier results keep the history that they had.
  void start_grad();
  /// Says that a gradient for this Var will be asked for, so history that leads to it is never freed for its size.
  void mark_as_target();
  bool is_marked_as_target() const;
  /// A paused Var counts as stopped, but results that were recorded before keep their path to it. Pausing does nothing
  /// to a stopped Var, and `stop_grad` and `start_grad` end a pause.
  void set_paused(bool is_paused);
  bool is_paused() const;

  /// The same value as a new leaf, or stopped under no_grad. It copies nothing.
  Var detached() const;
  /// The same value, stopped. This Var and its history are left alone.
  Var stopped() const;
  /// The same value under a handle of its own, through which gradients flow back to this one. It copies nothing.
  Var alias() const;

  // For the runtime alone.
  Var(Node* node, History* history, bool has_axes = true);
  Node* node() const { return node_; }
  History* history() const { return history_; }

 private:
  void release();
  void swap(Var& other) noexcept {
    std::swap(node_, other.node_);
    std::swap(history_, other.history_);
    std::swap(dtype_, other.dtype_);
    std::swap(has_axes_, other.has_axes_);
  }

  Node* node_ = nullptr;
  History* history_ = nullptr;
  /// A copy of the node's dtype, which every operator asks for several times.
  Dtype dtype_ = Dtype::float32;
  bool has_axes_ = true;
};

/// The operands of a node that is being recorded.
using Operands = SmallVector<const Var*, 4>;

}  // namespace jute
