#include "runtime/history.h"

#include <algorithm>
#include <utility>

#include "runtime/flags.h"
#include "runtime/pool.h"
#include "runtime/stats.h"

namespace jute {
namespace {

constinit Pool<History> pool;
constinit std::int64_t next_sequence = 0;

bool is_live(const History* history) { return history != nullptr && !history->stopped; }

/// Takes histories apart. Values and custom rules may own the user's objects, whose destructors drop Vars in turn,
/// so those go last, when the graph is whole again.
class Demolition {
 public:
  Demolition() = default;
  Demolition(const Demolition&) = delete;
  Demolition& operator=(const Demolition&) = delete;

  ~Demolition() {
    while (!doomed_.empty()) {
      History* history = doomed_.back();
      doomed_.pop_back();
      isolate(*history);
      pool.destroy(history);
    }
    for (Node* value : values_) release(*value);
  }

  void consider(History& history) {
    if (history.doomed || history.handles > 0 || (history.parents > 0 && history.first_child != nullptr)) return;
    history.doomed = true;
    doomed_.push_back(&history);
  }

  void isolate(History& history) {
    for (Edge& edge : history.edges) {
      if (edge.parent != nullptr) cut(edge);
    }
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
    --stats().history_length;
  }

  SmallVector<History*, 16> doomed_;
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
  if (!is_float(result.dtype) || no_grad()) return nullptr;
  History* history = make_leaf(result.dtype, result.shape);
  if (rule.gradient == nullptr) return history;

  SmallVector<History*, 4> parents;
  for (const Var* operand : operands) parents.push_back(operand->history());
  connect(*history, parents);
  if (history->parents == 0) return history;

  history->rule = rule;
  history->operation = operation;
  history->arguments = arguments;
  if (operation.kind == Kind::reindex_reduce) history->source_shape = operands[0]->shape();
  for (int position = 0; position < operands.size(); ++position) {
    Node& operand = *operands[position]->node();
    if (!is_float(operand.dtype) || reads_operand(*history, position)) history->edges[position].saved = saved(operand);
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
  }
  if (child.parents > 0) ++stats().history_length;
}

void let_go(History& history) {
  if (--history.handles > 0 || (history.parents > 0 && history.first_child != nullptr)) return;
  Demolition().consider(history);
}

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
  Demolition().isolate(history);
}

}  // namespace jute
