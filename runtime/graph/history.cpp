#include "runtime/graph/history.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/graph/pool.h"
#include "runtime/process/flags.h"
#include "runtime/process/stats.h"

namespace jute {
namespace {

constinit Pool<History> pool;
constinit std::int64_t next_sequence = 0;
constinit History *oldest = nullptr, *newest = nullptr;

void enlist(History& history) {
  history.older = std::exchange(newest, &history);
  (history.older != nullptr ? history.older->newer : oldest) = &history;
  ++stats().history_length;
}

void delist(History& history) {
  (history.older != nullptr ? history.older->newer : oldest) = history.newer;
  (history.newer != nullptr ? history.newer->older : newest) = history.older;
  --stats().history_length;
}

/// Cuts edges, and frees the histories that this leaves useless when it is destroyed. Saved values and custom rules may
/// own the user's objects, whose destructors drop Vars in turn, so they are released last, when the graph is whole.
class HistoryFreer {
 public:
  HistoryFreer() = default;
  HistoryFreer(const HistoryFreer&) = delete;
  HistoryFreer& operator=(const HistoryFreer&) = delete;

  ~HistoryFreer() {
    while (!to_free_.empty()) {
      History* history = to_free_.back();
      to_free_.pop_back();
      isolate(*history);
      pool.destroy(history);
    }
    for (Node* value : values_) release(*value);
  }

  void consider(History& history) {
    if (history.is_being_freed || history.handles > 0 || (history.parents > 0 && history.first_child != nullptr))
      return;
    history.is_being_freed = true;
    to_free_.push_back(&history);
  }

  void cut_from_parents(History& history) {
    for (Edge& edge : history.edges) {
      if (edge.parent != nullptr) cut(edge);
    }
  }

  void isolate(History& history) {
    cut_from_parents(history);
    while (history.first_child != nullptr) cut(*history.first_child);
  }

 private:
  void cut(Edge& edge) {
    History& parent = *std::exchange(edge.parent, nullptr);
    (edge.previous != nullptr ? edge.previous->next : parent.first_child) = edge.next;
    if (edge.next != nullptr) edge.next->previous = edge.previous;
    if (--edge.child->parents == 0) forget_rule(*edge.child);
    consider(parent);
    consider(*edge.child);
  }

  void forget_rule(History& history) {
    for (Edge& edge : history.edges) {
      if (edge.saved != nullptr) values_.push_back(std::exchange(edge.saved, nullptr));
    }
    if (history.saved_result != nullptr) values_.push_back(std::exchange(history.saved_result, nullptr));
    if (history.custom) rules_.push_back(std::move(history.custom));
    delist(history);
  }

  SmallVector<History*, 16> to_free_;
  SmallVector<Node*, 16> values_;
  std::vector<std::shared_ptr<CustomGradient>> rules_;
};

bool reads_operand(const History& history, int position) {
  switch (history.rule.reads) {
    case Reads::operands:
    case Reads::everything: return true;
    case Reads::other_operands: return history.parents > (history.edges[position].parent != nullptr ? 1 : 0);
    default: return false;
  }
}

Node* saved(Node& value) {
  retain(value);
  return &value;
}

/// Notes in each ancestor of `freed` the period that starts at its oldest freed descendant.
void note_loss_in_ancestors(std::span<History* const> freed) {
  const std::int64_t walk = new_walk();
  std::vector<History*> pending;
  for (History* start : freed) {
    for (pending.push_back(start); !pending.empty();) {
      const History& child = *pending.back();
      pending.pop_back();
      for (const Edge& edge : child.edges) {
        if (edge.parent == nullptr || std::exchange(edge.parent->visited_in, walk) == walk) continue;
        edge.parent->lost_after_earlier.include(edge.parent->lost_after);
        edge.parent->lost_after = {start->sequence, freed.back()->sequence};
        pending.push_back(edge.parent);
      }
    }
  }
}

/// Notes in each of `freed`, and in each descendant, the period that ends at its newest freed ancestor.
void note_loss_in_descendants(std::span<History* const> freed) {
  const std::int64_t walk = new_walk();
  std::vector<History*> pending;
  for (History* start : std::views::reverse(freed)) {
    for (pending.push_back(start); !pending.empty();) {
      History& history = *pending.back();
      pending.pop_back();
      if (std::exchange(history.visited_in, walk) == walk) continue;
      history.lost_before.include({freed.front()->sequence, start->sequence});
      for (const Edge* edge = history.first_child; edge != nullptr; edge = edge->next) pending.push_back(edge->child);
    }
  }
}

void note_replacement_in_descendants(const History& target) {
  for (SmallVector<const History*, 16> pending{&target}; !pending.empty();) {
    const History& history = *pending.back();
    pending.pop_back();
    for (const Edge* edge = history.first_child; edge != nullptr; edge = edge->next) {
      if (!std::exchange(edge->child->reads_replaced_target, true)) pending.push_back(edge->child);
    }
  }
}

}  // namespace

History* make_leaf(Dtype dtype, const Shape& shape) {
  History* history = pool.make();
  history->sequence = ++next_sequence;
  history->dtype = dtype;
  history->shape = shape;
  return history;
}

History* make_history(Node& result, const Operands& operands, GradientRule rule, const Operation& operation,
                      const Arguments& arguments) {
  if (!is_inexact(result.dtype) || no_grad()) return nullptr;
  History* history = make_leaf(result.dtype, result.shape);
  if (rule.gradient == nullptr) return history;

  SmallVector<History*, 4> parents;
  for (const Var* operand : operands) parents.push_back(operand->history());
  connect(*history, parents);
  if (history->parents == 0) return history;

  history->rule = rule;
  history->operation = operation;
  history->arguments = arguments;
  if (operation.kind == Kind::reindex_reduce) history->source_shape = operands[0]->node()->shape;
  for (int position = 0; position < operands.size(); ++position) {
    Node& operand = *operands[position]->node();
    const bool is_exact = parents[position] == nullptr && !is_inexact(operand.dtype);
    if (is_exact || reads_operand(*history, position)) history->edges[position].saved = saved(operand);
  }
  if (rule.reads == Reads::result || rule.reads == Reads::everything) history->saved_result = saved(result);
  return history;
}

void connect(History& child, std::span<History* const> parents) {
  if (parents.size() > std::size(child.inline_edges)) child.more_edges = std::make_unique<Edge[]>(parents.size());
  child.edges = {child.more_edges ? child.more_edges.get() : child.inline_edges, parents.size()};
  for (std::size_t position = 0; position < parents.size(); ++position) {
    History* parent = parents[position];
    if (!is_live(parent)) continue;
    Edge& edge = child.edges[position];
    edge = {.parent = parent, .child = &child, .next = parent->first_child};
    if (edge.next != nullptr) edge.next->previous = &edge;
    parent->first_child = &edge;
    ++child.parents;
    child.lost_before.include(parent->lost_before);
    child.reads_replaced_target |= parent->reads_replaced_target;
  }
  if (child.parents > 0) enlist(child);
}

void let_go(History& history) {
  if (--history.handles > 0) return;
  if (history.is_marked) note_replacement_in_descendants(history);
  if (history.parents == 0 || history.first_child == nullptr) HistoryFreer().consider(history);
}

void free_rules(std::span<History* const> histories) {
  note_loss_in_ancestors(histories);
  note_loss_in_descendants(histories);
  HistoryFreer freer;
  for (History* history : histories) freer.cut_from_parents(*history);
}

bool may_have_lost_a_path(const History& target, const History& loss) {
  return loss.lost_before.overlaps(target.lost_after) || loss.lost_before.overlaps(target.lost_after_earlier);
}

History* oldest_history() { return oldest; }

std::int64_t last_history_sequence() { return next_sequence; }

bool skips(const History& fork, const History& history) {
  return std::ranges::count(fork.arguments, history.sequence) != 0;
}

void close_shortcuts(History& history) {
  SmallVector<History*, 16> pending{&history};
  while (!pending.empty()) {
    History& current = *pending.back();
    pending.pop_back();
    if (current.route == Route::fork && skips(current, history)) current.route = Route::closed_fork;
    if (current.route != Route::skipped) continue;
    for (const Edge* edge = current.first_child; edge != nullptr; edge = edge->next) pending.push_back(edge->child);
  }
}

void stop(History& history) {
  history.stopped = true;
  history.is_paused = false;
  HistoryFreer().isolate(history);
}

}  // namespace jute
