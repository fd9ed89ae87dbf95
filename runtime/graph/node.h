/// The graph of values, and the reference counts that keep its nodes alive. Everything here needs the graph's lock.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <vector>

#include "jit/ir/operation.h"
#include "runtime/device/storage.h"

namespace jute {

class Flight;
struct OpaqueCall;
struct CallSite;

/// A value. While pending, it has the operands that it will be computed from. Once computed, it is settled: it becomes
/// a buffer, with storage and no operands.
struct Node {
  Operation operation;
  Dtype dtype = Dtype::float32;
  Shape shape;
  SmallVector<Node*, 3> operands;
  Arguments arguments;
  /// Null while the node is pending, and if it has failed.
  std::shared_ptr<Storage> storage;
  std::exception_ptr failure;
  /// Set for a pending checked index, to name the user's line in its error.
  std::shared_ptr<const CallSite> call_site;
  /// Set for a pending opaque node.
  std::shared_ptr<OpaqueCall> call;
  /// Set while kernels compute the value without the graph's lock. They may be overwriting what it is made from, so
  /// nobody may use its operands meanwhile.
  Flight* flight = nullptr;

  /// How many Vars, other nodes and histories refer to this node.
  int references = 0;
  /// How many of those are Vars. A node with any is "held".
  int handles = 0;
  /// The node's number in the order of recording.
  std::int64_t sequence = 0;
  /// The serial of the thread that recorded it.
  std::int64_t thread = 0;
  /// How many elements the stored or costly values have, from which cheap operators derive this one. It is at most the
  /// node's own count.
  std::int64_t source_numel = 0;
  /// The length of the longest chain of those cheap operators.
  int depth = 0;
  /// Whether some operator has taken the node as an operand.
  bool consumed = false;
  /// Whether an earlier sync computed the value on its way to others, without storing it.
  bool ran_before = false;
  /// Whether a gradient rule recorded the node. Only a higher derivative would read it again, so it is never stored
  /// just for its history.
  bool in_gradient = false;
  /// Whether the user has asked for the value to be stored, so that it is computed only once.
  bool stops_fusion = false;

  /// The links of the list of unconsumed nodes.
  Node* previous = nullptr;
  Node* next = nullptr;

  /// The last walk that visited the node, which spares a walk a set of visited nodes.
  std::int64_t visited_in = 0;
  /// The node's ValueId in the latest Snapshot that holds it.
  int value_id = 0;

  bool is_pending() const { return operation.kind != Kind::buffer; }
  bool has_failed() const { return !is_pending() && !storage; }
  bool is_exposed() const { return storage && storage->is_exposed(); }
  std::size_t bytes() const { return static_cast<std::size_t>(shape.numel()) * size_of(dtype); }

  /// Whether the value is much larger than all that it is made from, as the product inside a hand-written convolution
  /// is. Storing such a value can take more memory than there is, so it happens only on request.
  bool is_expanded() const { return shape.numel() > 2 * source_numel; }
  /// Whether computing the value again costs more than a pass over its operands. Every other node is "cheap".
  bool is_costly() const;
};

/// Returns a fresh number for a walk over nodes or histories to put in `visited_in`.
inline std::int64_t new_walk() {
  static constinit std::int64_t walks = 0;
  return ++walks;
}

/// Returns a node with no references yet. A shape without axes becomes [1]. Throws ValueError for a shape past the
/// limits.
Node* make_node(const Operation& operation, Dtype dtype, const Shape& shape);
void add_operand(Node& node, Node& operand);
/// The sequence number of the newest node.
std::int64_t last_node_sequence();

inline void retain(Node& node) { ++node.references; }
/// Drops a reference, and frees every node that nothing refers to any more, without recursion.
void release(Node& node);

/// A list that keeps its nodes alive.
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

/// Like retain and release, but for a Var's reference.
void hold(Node& node);
void let_go(Node& node);

/// Turns `node` into a buffer, and lets go of its operands.
void settle(Node& node, std::shared_ptr<Storage> storage);
void settle_as_failed(Node& node, std::exception_ptr failure);

/// Returns the held pending nodes that this thread has recorded and no operator has consumed, oldest first. It leaves
/// out those that another thread is computing.
std::vector<Node*> unconsumed_nodes();
void mark_consumed(Node& node);

}  // namespace jute
