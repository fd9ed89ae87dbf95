#include "runtime/sync/snapshot.h"

#include <algorithm>
#include <utility>

namespace jute {

Snapshot::Snapshot(std::span<Node* const> wanted, std::span<Node* const> replaced) {
  const std::int64_t walk = new_walk();
  collect(wanted, walk);
  for (const Node* node : replaced) {
    if (node->visited_in == walk) ++facts_[node->value_id].uses;
  }
  for (const Node* node : wanted) {
    if (node->is_pending()) facts_[node->value_id].kept = true;
  }
  keep_held_values();
  keep_reachable_values();
  for (Node* node : nodes_) retain(*node);
}

Snapshot::~Snapshot() {
  for (Node* node : nodes_) release(*node);
}

void Snapshot::renumber() const {
  for (std::size_t id = 0; id < nodes_.size(); ++id) nodes_[id]->value_id = static_cast<int>(id);
}

void Snapshot::collect(std::span<Node* const> wanted, std::int64_t walk) {
  const auto is_new = [walk](Node& node) { return std::exchange(node.visited_in, walk) != walk; };

  std::vector<std::pair<std::int64_t, Node*>> pending;
  const auto visit = [&](Node* node) {
    if (node->is_pending() && is_new(*node)) pending.emplace_back(node->sequence, node);
  };
  std::ranges::for_each(wanted, visit);
  for (std::size_t next = 0; next < pending.size();) std::ranges::for_each(pending[next++].second->operands, visit);
  std::ranges::sort(pending, {}, [](const auto& entry) { return entry.first; });

  // A buffer stands just before its first user. Its own age differs from step to step, and would change the Program.
  nodes_.reserve(2 * pending.size());
  facts_.reserve(2 * pending.size());
  const auto append = [this](Node* node) {
    node->value_id = static_cast<int>(nodes_.size());
    nodes_.push_back(node);
    facts_.emplace_back();
  };
  for (const auto& [sequence, node] : pending) {
    for (Node* operand : node->operands) {
      if (is_new(*operand)) append(operand);
      ++facts_[operand->value_id].uses;
      facts_[operand->value_id].last_user = node;
    }
    append(node);
    if (node->flight != nullptr) awaited_ = node->flight;
  }
}

void Snapshot::keep_held_values() {
  for (const Node* node : nodes_) {
    Facts& facts = facts_[node->value_id];
    const bool is_held = node->handles > 0;
    facts.kept |= node->stops_fusion && node->is_pending();
    if (!node->is_pending() || node->is_costly() || node->operation.prim == Prim::philox) {
      facts.kept |= is_held;
      facts.pinned_numel = is_held ? 0 : node->shape.numel();
      continue;
    }
    for (const Node* operand : node->operands) {
      facts.pinned_numel = std::max(facts.pinned_numel, facts_[operand->value_id].pinned_numel);
      facts.has_run_ancestor |= facts_[operand->value_id].has_run_ancestor;
    }
    if (is_held && !node->is_expanded()) {
      facts.kept |= 2 * facts.pinned_numel >= node->shape.numel() || (facts.has_run_ancestor && !node->ran_before);
    }
    facts.has_run_ancestor = !facts.kept && !node->operands.empty() && (facts.has_run_ancestor || node->ran_before);
    if (facts.kept) facts.pinned_numel = 0;
  }
}

void Snapshot::keep_reachable_values() {
  for (ValueId id = static_cast<int>(nodes_.size()) - 1; id >= 0; --id) {
    const Node& node = *nodes_[id];
    Facts& facts = facts_[node.value_id];
    facts.alive |= node.references > facts.uses;
    if (!node.is_pending()) {
      facts.kept = facts.alive || node.storage.use_count() != 1 || node.is_exposed() || node.storage->is_borrowed();
    } else if (facts.alive && !facts.kept) {
      if (node.is_costly() && !node.in_gradient) {
        facts_[end_of_epilogue(node)].kept = true;
      } else {
        for (const Node* operand : node.operands) facts_[operand->value_id].alive = true;
      }
    }
  }
}

/// Follows a matmul or convolution through the elementwise nodes that alone use it, such as a bias and a ReLU, to one
/// that a handle or a history reads. Keeping that one also spares the product a second run, and its kernel then stores
/// one result in place of two. Returns `costly` if there is no such node.
ValueId Snapshot::end_of_epilogue(const Node& costly) const {
  if (!info_of(costly.operation.kind).takes_epilogue) return costly.value_id;
  const Node* end = &costly;
  while (end->references == facts_[end->value_id].uses) {
    const Node* user = facts_[end->value_id].last_user;
    if (end->references != 1 || user->operation.kind != Kind::elementwise || user->dtype != costly.dtype ||
        user->shape != costly.shape) {
      return costly.value_id;
    }
    end = user;
  }
  return end->value_id;
}

std::vector<std::int64_t> Snapshot::key() const {
  std::vector<std::int64_t> words;
  words.reserve(8 * nodes_.size());
  for (const Node* node : nodes_) {
    words.push_back(static_cast<std::int64_t>(node->dtype) | (is_kept(node->value_id) ? 1 << 7 : 0) |
                    node->shape.rank() << 8 | node->arguments.size() << 16 | std::int64_t{node->operands.size()} << 32);
    node->operation.encode(words);
    for (const std::int64_t size : node->shape) words.push_back(size);
    for (const Node* operand : node->operands) words.push_back(operand->value_id);
  }
  return words;
}

Program Snapshot::program() const {
  Program program;
  program.values.reserve(nodes_.size());
  int arguments = 0;
  for (const Node* node : nodes_) {
    Value value{node->operation, real_type(node->dtype), node->shape, {}, arguments, is_kept(node->value_id)};
    if (is_complex(node->dtype)) value.shape.push_back(2);
    for (const Node* operand : node->operands) value.operands.push_back(operand->value_id);
    program.values.push_back(std::move(value));
    arguments += node->arguments.size();
  }
  return program;
}

std::vector<std::int64_t> Snapshot::arguments() const {
  std::vector<std::int64_t> words;
  for (const Node* node : nodes_) {
    for (const std::int64_t word : node->arguments) words.push_back(word);
  }
  return words;
}

}  // namespace jute
