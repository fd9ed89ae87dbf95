/// The graph that gradients flow through. It is separate from the graph of values, since their lifetimes differ: a
/// value forgets its operands once it is stored, and a history keeps only the values that its rule reads. Everything
/// here needs the graph's lock.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>

#include "runtime/graph/gradient.h"
#include "runtime/graph/node.h"
#include "runtime/graph/var.h"

namespace jute {

/// One operand of a recorded operator.
struct Edge {
  /// Null where no gradient can be asked for.
  History* parent = nullptr;
  History* child = nullptr;
  /// The operand's value, if the rule reads it.
  Node* saved = nullptr;
  /// The links of the parent's list of its children.
  Edge* previous = nullptr;
  Edge* next = nullptr;
};

/// A History's part in `with_shortcut`.
enum class Route : std::uint8_t {
  plain,
  /// A shortcut bypasses this History.
  skipped,
  /// The History's two parents give the same value: one as the user wrote it, and one by the shortcut. A gradient takes
  /// just one of them. Its arguments are the sequence numbers of the histories that the shortcut skips.
  fork,
  /// A fork whose shortcut may not be taken, because it bypasses a Var that has been stopped.
  closed_fork,
};

/// The sequence numbers from `first` to `last`. It starts empty.
struct Period {
  std::int64_t first = INT64_MAX, last = 0;

  void include(const Period& other) { *this = {std::min(first, other.first), std::max(last, other.last)}; }
  bool overlaps(const Period& other) const { return first <= other.last && other.first <= last; }
};

/// How a float Var was made. A gradient needs a held Var at each end of a path, so a History that no handle holds
/// lives only while it has both a parent and a child.
struct History {
  int handles = 0;
  int parents = 0;
  Edge* first_child = nullptr;
  std::span<Edge> edges;
  bool stopped = false;
  /// New operators treat a paused History as stopped, but operators that were recorded before still lead to it.
  bool is_paused = false;
  bool is_being_freed = false;
  /// Whether the user has marked the Var as the target of a later gradient.
  bool is_marked = false;
  /// Whether the Var was made from a marked Var that is gone, such as a parameter before an optimizer's step.
  bool reads_replaced_target = false;
  Route route = Route::plain;
  std::int64_t sequence = 0;
  /// The links of the list of all histories that have parents, in the order of recording.
  History* older = nullptr;
  History* newer = nullptr;

  /// When the ancestors (`lost_before`) and descendants (`lost_after`) that `free_rules` has freed were recorded. The
  /// latest freed descendants are noted apart from earlier ones, so that what lies between does not count as freed.
  Period lost_before, lost_after, lost_after_earlier;

  Dtype dtype = Dtype::float32;
  Shape shape;
  GradientRule rule;
  Operation operation;
  Arguments arguments;
  Node* saved_result = nullptr;
  /// For a scatter, the shape of its source.
  Shape source_shape;

  /// A custom gradient is a History of its own, with no value. Each of its outputs has it as the only parent.
  /// Its arguments say which outputs have axes.
  std::shared_ptr<CustomGradient> custom;
  int output_count = 0;
  int output = 0;

  /// The last walk that visited this History.
  std::int64_t visited_in = 0;
  /// Its position on the path of the gradient that is being recorded.
  int path_position = 0;

  Edge inline_edges[3];
  std::unique_ptr<Edge[]> more_edges;
};

inline bool is_live(const History* history) { return history != nullptr && !history->stopped && !history->is_paused; }

/// Returns a History with no parents and no handle yet.
History* make_leaf(Dtype dtype, const Shape& shape);

/// Returns the history of a new Var: null if it needs none, and a leaf if no gradient can flow through it.
History* make_history(Node& result, const Operands& operands, GradientRule rule = {}, const Operation& operation = {},
                      const Arguments& arguments = {});

/// Gives a leaf its operands. Null and stopped parents get an edge that leads nowhere.
void connect(History& child, std::span<History* const> parents);

inline void hold(History& history) { ++history.handles; }
/// Drops a Var's hold, and frees every History that no gradient can pass through any more, without recursion.
void let_go(History& history);

/// Cuts a held History from its parents and its children, permanently.
void stop(History& history);

/// Cuts each of `histories`, oldest first, from its parents, which frees the values that its rule read. Their ancestors
/// and descendants keep a note of it, for `may_have_lost_a_path`.
void free_rules(std::span<History* const> histories);
/// Returns true if `free_rules` has cut a path from `target` to `loss`. The notes are only periods, so it may also
/// return true if the two lost unrelated histories that were recorded at the same time.
bool may_have_lost_a_path(const History& target, const History& loss);

/// Returns the oldest History with parents, from which `newer` leads through the rest.
History* oldest_history();
/// The sequence number of the newest History.
std::int64_t last_history_sequence();

/// Whether the shortcut of `fork` bypasses `history`.
bool skips(const History& fork, const History& history);
/// Closes the shortcuts that bypass `history`.
void close_shortcuts(History& history);

/// Whether this thread is recording a gradient.
inline bool& in_gradient_rule() {
  static constinit thread_local bool inside = false;
  return inside;
}

}  // namespace jute
