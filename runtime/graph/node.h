/// The graph of values. Everything here needs the graph's lock.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/device/storage.h"

namespace jute {

struct OpaqueCall;
struct CallSite;

/// A value: pending, with the operands that it will be computed from, or settled into a buffer, with none.
struct Node {
  Operation operation;
  Dtype dtype = Dtype::float32;
  Shape shape;
  SmallVector<Node*, 3> operands;
  Arguments arguments;
  /// A buffer has none if it has failed.
  std::shared_ptr<Storage> storage;
  std::exception_ptr failure;
  /// For a checked index.
  std::shared_ptr<const CallSite> call_site;
  /// For a pending opaque node.
  std::shared_ptr<OpaqueCall> call;

  /// Handles, users and saving histories.
  int references = 0;
  int handles = 0;
  /// The order of recording.
  std::int64_t sequence = 0;
  /// The size of what this value is cheaply derived from, and the length of that derivation.
  std::int64_t source_numel = 0;
  int depth = 0;
  bool consumed = false;
  /// It was part of an earlier sync, which did not store it.
  bool ran_before = false;
  /// Recorded by a gradient rule. Only a higher derivative would read it again, so history never has it stored.
  bool in_gradient = false;
  /// The user has asked that it be stored, and so computed only once.
  bool stops_fusion = false;

  /// The list of unconsumed nodes.
  Node* previous = nullptr;
  Node* next = nullptr;

  /// A walk's marks, in place of a visited set.
  std::int64_t visited_in = 0;
  int value_id = 0;

  bool is_pending() const { return operation.kind != Kind::buffer; }
  bool has_failed() const { return !is_pending() && !storage; }
  bool is_exposed() const { return storage && storage->is_exposed(); }
  std::size_t bytes() const { return static_cast<std::size_t>(shape.numel()) * size_of(dtype); }

  /// Whether it is much larger than all that it is made from, as the product inside a hand-written convolution is.
  /// Storing such a value can take more memory than there is, so it happens only on request.
  bool is_expanded() const { return shape.numel() > 2 * source_numel; }
  /// Whether recomputing it costs more than a pass over its operands.
  bool is_costly() const;
};

/// A number that no walk over nodes or histories has marked with yet.
inline std::int64_t new_walk() {
  static constinit std::int64_t walks = 0;
  return ++walks;
}

/// A node with no references yet. Throws ValueError for a shape past the limits.
Node* make_node(const Operation& operation, Dtype dtype, const Shape& shape);
void add_operand(Node& node, Node& operand);

inline void retain(Node& node) { ++node.references; }
/// Frees what nothing refers to any more, without recursion.
void release(Node& node);

/// Nodes that stay alive while it does.
class RetainedNodes {
 public:
  RetainedNodes() = default;
  explicit RetainedNodes(std::span<Node* const> nodes) {
    for (Node* node : nodes) add(*node);
  }
  RetainedNodes(RetainedNodes&&) noexcept = default;
  ~RetainedNodes() {
    for (Node* node : nodes_) release(*node);
  }

  void add(Node& node) { retain(*nodes_.emplace_back(&node)); }
  auto begin() const { return nodes_.begin(); }
  auto end() const { return nodes_.end(); }

 private:
  std::vector<Node*> nodes_;
};

/// As retain and release, for a handle.
void hold(Node& node);
void let_go(Node& node);

/// Turns `node` into a buffer, and lets go of its operands.
void settle(Node& node, std::shared_ptr<Storage> storage);
void settle_as_failed(Node& node, std::exception_ptr failure);

/// The held pending nodes that no operator has consumed, oldest first.
std::vector<Node*> unconsumed_nodes();
void mark_consumed(Node& node);

}  // namespace jute
