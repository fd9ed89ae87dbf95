#include "runtime/graph/node.h"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "jit/ir/error.h"
#include "runtime/graph/pool.h"
#include "runtime/process/lock.h"
#include "runtime/process/stats.h"

namespace jute {
namespace {

constinit Pool<Node> pool;
constinit std::int64_t next_sequence = 0;
constinit Node* newest_unconsumed = nullptr;

/// Whether `node` belongs in the list of unconsumed nodes.
bool is_listed(const Node& node) { return node.handles > 0 && node.is_pending() && !node.consumed; }

void enlist(Node& node) {
  node.previous = std::exchange(newest_unconsumed, &node);
  node.next = nullptr;
  if (node.previous != nullptr) node.previous->next = &node;
}

void delist(Node& node) {
  (node.next != nullptr ? node.next->previous : newest_unconsumed) = node.previous;
  if (node.previous != nullptr) node.previous->next = node.next;
}

std::int64_t checked_numel(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    throw ValueError(
        fmt::format("a Var has at most {} axes, but shape {} has {}", kMaxRank, to_string(shape), shape.rank()));
  }
  std::int64_t count = 1;
  bool is_empty = false;
  for (const std::int64_t size : shape) {
    if (size <= 0) {
      if (size < 0) throw ValueError(fmt::format("shape {} has a negative size", to_string(shape)));
      is_empty = true;
      continue;
    }
    if (__builtin_mul_overflow(count, size, &count) || count > kMaxElements) {
      throw ValueError(fmt::format("shape {} is too large; a Var has at most 2^56 elements", to_string(shape)));
    }
  }
  return is_empty ? 0 : count;
}

}  // namespace

bool Node::is_costly() const {
  if (operation.kind == Kind::reduce) return !is_unrolled(operation, operands[0]->shape);
  return operation.kind == Kind::reindex_reduce || operation.kind == Kind::opaque || is_heavy(operation.kind);
}

Node* make_node(const Operation& operation, Dtype dtype, const Shape& shape) {
  const std::int64_t numel = checked_numel(shape);
  Node* node = pool.make();
  node->operation = operation;
  node->dtype = dtype;
  node->shape = shape;
  if (shape.empty()) node->shape.push_back(1);
  node->sequence = ++next_sequence;
  node->thread = thread_serial();
  node->source_numel = numel;
  ++stats().live_nodes;
  return node;
}

void add_operand(Node& node, Node& operand) {
  node.operands.push_back(&operand);
  retain(operand);
  mark_consumed(operand);
}

std::int64_t last_node_sequence() { return next_sequence; }

void release(Node& node) {
  if (--node.references > 0) return;
  // A node without references is in no list, so its link is free to chain the nodes that are still to be freed.
  node.next = nullptr;
  for (Node* to_free = &node; to_free != nullptr;) {
    Node* rest = to_free->next;
    for (Node* operand : to_free->operands) {
      if (--operand->references == 0) operand->next = std::exchange(rest, operand);
    }
    // These members' destructors may run the user's code, so they are destroyed only once the pool is in order again.
    const std::tuple foreign(std::move(to_free->storage), std::move(to_free->call), std::move(to_free->failure));
    pool.destroy(to_free);
    --stats().live_nodes;
    to_free = rest;
  }
}

void hold(Node& node) {
  retain(node);
  if (++node.handles > 1) return;
  ++stats().held_nodes;
  if (is_listed(node)) enlist(node);
}

void let_go(Node& node) {
  if (node.handles == 1 && is_listed(node)) delist(node);
  if (--node.handles == 0) --stats().held_nodes;
  release(node);
}

void settle(Node& node, std::shared_ptr<Storage> storage) {
  mark_consumed(node);
  node.operation = {};
  node.storage = std::move(storage);
  node.call_site = nullptr;
  const std::shared_ptr<OpaqueCall> call = std::move(node.call);
  node.arguments.clear();
  node.source_numel = node.shape.numel();
  node.depth = 0;
  const SmallVector<Node*, 3> operands = node.operands;
  node.operands.clear();
  for (Node* operand : operands) release(*operand);
}

void settle_as_failed(Node& node, std::exception_ptr failure) {
  settle(node, nullptr);
  node.failure = std::move(failure);
}

std::vector<Node*> unconsumed_nodes() {
  std::vector<Node*> nodes;
  const std::int64_t thread = thread_serial();
  for (Node* node = newest_unconsumed; node != nullptr; node = node->previous) {
    if (node->thread == thread && node->flight == nullptr) nodes.push_back(node);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

void mark_consumed(Node& node) {
  if (is_listed(node)) delist(node);
  node.consumed = true;
}

}  // namespace jute
