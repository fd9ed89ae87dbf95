#include "runtime/graph/gradient.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/graph/history.h"
#include "runtime/graph/history_bound.h"
#include "runtime/graph/tape.h"
#include "runtime/process/flags.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// Returns the edges that a gradient follows from `history`. At a fork that is one edge: the shortcut, unless it is
/// closed or bypasses a target.
std::span<const Edge> edges_taken(const History& history, std::span<const Var> targets) {
  if (history.route != Route::fork && history.route != Route::closed_fork) return history.edges;
  const auto is_missed = [&](const Var& target) { return target.requires_grad() && skips(history, *target.history()); };
  return history.edges.subspan(history.route == Route::closed_fork || std::ranges::any_of(targets, is_missed) ? 0 : 1,
                               1);
}

/// The histories between a loss and its targets, oldest first. It holds them, since rules may run the user's code.
class Path {
 public:
  Path(History& loss, std::span<const Var> targets) {
    const std::int64_t reached = new_walk();
    const std::int64_t on_path = new_walk();

    std::int64_t oldest = std::numeric_limits<std::int64_t>::max();
    for (const Var& target : targets) {
      if (target.requires_grad()) oldest = std::min(oldest, target.history()->sequence);
    }
    std::vector<History*> ancestors{&loss};
    loss.visited_in = reached;
    for (std::size_t next = 0; next < ancestors.size(); ++next) {
      for (const Edge& edge : edges_taken(*ancestors[next], targets)) {
        if (edge.parent == nullptr || edge.parent->sequence < oldest) continue;
        if (std::exchange(edge.parent->visited_in, reached) != reached) ancestors.push_back(edge.parent);
      }
    }
    std::ranges::sort(ancestors, {}, &History::sequence);

    for (const Var& target : targets) {
      if (target.requires_grad() && target.history()->visited_in == reached) target.history()->visited_in = on_path;
    }
    const auto is_on_path = [&](const Edge& edge) {
      return edge.parent != nullptr && edge.parent->visited_in == on_path;
    };
    for (History* history : ancestors) {
      if (history->visited_in != on_path && std::ranges::none_of(history->edges, is_on_path)) continue;
      history->visited_in = on_path;
      history->path_position = std::ssize(steps);
      Step& step = steps.emplace_back(history, history->handles > 0);
      for (const Edge& edge : history->edges)
        step.parents.push_back(is_on_path(edge) ? edge.parent->path_position : kOffPath);
      step.upstream.resize(history->custom ? history->output_count : 1);
      hold(*history);
    }
    for (const Var& target : targets) {
      const bool is_reached = target.requires_grad() && target.history()->visited_in == on_path;
      target_positions.push_back(is_reached ? target.history()->path_position : kOffPath);
      if (is_reached) steps[target_positions.back()].is_target = true;
    }
  }

  Path(const Path&) = delete;
  Path& operator=(const Path&) = delete;
  ~Path() {
    for (const Step& step : steps) let_go(*step.history);
  }

  static constexpr int kOffPath = -1;

  struct Step {
    Step(History* history, bool was_held) : history(history), was_held(was_held) {}

    History* history;
    bool was_held;
    bool is_target = false;
    /// The position on the path of each edge's parent.
    SmallVector<int, 3> parents;
    /// The gradient so far. A custom rule has one for each output.
    std::vector<Var> upstream;
  };

  std::vector<Step> steps;
  std::vector<int> target_positions;
};

/// Sets `in_gradient_rule` for a scope.
class RecordingGradient {
 public:
  RecordingGradient() : outer_(std::exchange(in_gradient_rule(), true)) {}
  ~RecordingGradient() { in_gradient_rule() = outer_; }
  RecordingGradient(const RecordingGradient&) = delete;
  RecordingGradient& operator=(const RecordingGradient&) = delete;

 private:
  bool outer_;
};

/// Hands the gradient of one step to its parents.
void step_back(Path& path, Path::Step& step, Var (*add)(const Var&, const Var&)) {
  History& history = *step.history;
  const auto is_wanted = [](int position) { return position != Path::kOffPath; };
  if (std::ranges::none_of(step.upstream, &Var::defined) || std::ranges::none_of(step.parents, is_wanted)) return;

  std::vector<Var> custom;
  if (const std::shared_ptr<CustomGradient> rule = history.custom) {
    for (int output = 0; output < history.output_count; ++output) {
      step.upstream[output].set_has_axes(history.arguments[output] != 0);
    }
    const GraphUnlock unlock;
    custom = rule->gradients(step.upstream);
    ensure(std::ssize(custom) == step.parents.size(), "a custom rule gives one gradient for each input");
  }
  Backward backward(history, step.upstream[0]);
  for (int position = 0; position < step.parents.size(); ++position) {
    // The user's code may have stopped a parent meanwhile.
    if (!is_wanted(step.parents[position]) || history.edges[position].parent == nullptr) continue;
    Path::Step& parent = path.steps[step.parents[position]];
    Var& total = parent.upstream[history.output];
    backward.set_sum_so_far(total);
    Var gradient = custom.empty() ? history.rule.gradient(backward, position) : custom[position];
    if (!gradient.defined()) continue;
    gradient.set_has_axes(true);
    ensure(parent.history->custom ||
               (gradient.shape() == parent.history->shape && gradient.dtype() == parent.history->dtype),
           "a gradient has its operand's shape and dtype");
    total = total.defined() ? add(total, gradient) : std::move(gradient);
  }
}

bool is_live_and_marked(const Var& target) { return target.requires_grad() && target.is_marked_as_target(); }

void require_whole_history(const History& loss, std::span<const Var> targets) {
  for (std::size_t position = 0; position < targets.size(); ++position) {
    const Var& target = targets[position];
    if (!target.requires_grad() || !may_have_lost_a_path(*target.history(), loss)) continue;
    throw GradientError(fmt::format(
        "grad: history between the loss and target {}, of shape {}, has been freed. If an earlier backward, step or "
        "grad went through it, give that one retain_graph=True, or detach what the two losses share. If it had grown "
        "past {} MiB over {} syncs, call start_grad() on the target before using it",
        position, to_string(target.shape()), kMostUnmarkedHistoryBytes >> 20, kSyncsThatHistoryOutlives));
  }
}

}  // namespace

const Operation& Backward::operation() const { return history_.operation; }

const Arguments& Backward::arguments() const { return history_.arguments; }

int Backward::operand_count() const { return static_cast<int>(history_.edges.size()); }

Var Backward::operand(int position) const {
  const Edge& edge = history_.edges[position];
  ensure(edge.saved != nullptr, "a gradient rule reads only the operands that it declares");
  return {edge.saved, edge.parent};
}

Var Backward::result() const {
  ensure(history_.saved_result != nullptr, "a gradient rule reads its result only if it declares that");
  return {history_.saved_result, &history_};
}

const Shape& Backward::operand_shape(int position) const {
  return position == 0 && !history_.source_shape.empty() ? history_.source_shape
                                                         : history_.edges[position].parent->shape;
}

Dtype Backward::operand_dtype(int position) const { return history_.edges[position].parent->dtype; }

std::vector<Var> with_custom_gradient(std::span<const Var> inputs, std::span<const Var> outputs,
                                      std::shared_ptr<CustomGradient> rule) {
  const GraphLock lock;
  std::vector<History*> parents;
  for (const Var& input : inputs) parents.push_back(no_grad() ? nullptr : input.history());
  History* hub = make_leaf(Dtype::float32, {});
  hold(*hub);
  connect(*hub, parents);
  hub->output_count = static_cast<int>(outputs.size());
  if (hub->parents > 0) hub->custom = std::move(rule);

  std::vector<Var> results;
  for (const Var& output : outputs) {
    hub->arguments.push_back(output.has_axes() ? 1 : 0);
    History* history = results.emplace_back(output.detached()).history();
    if (history == nullptr || hub->parents == 0) continue;
    connect(*history, {&hub, 1});
    history->rule = {pass_through};
    history->output = static_cast<int>(results.size()) - 1;
  }
  let_go(*hub);
  return results;
}

std::vector<Var> propagate_gradients(const Var& loss, const Var& seed, std::span<const Var> targets,
                                     Var (*add)(const Var&, const Var&), bool retain_history) {
  const GraphLock lock;
  std::vector<Var> gradients(targets.size());
  if (!loss.requires_grad()) return gradients;
  require_whole_history(*loss.history(), targets);
  const HistoryInUse in_use;
  Path path(*loss.history(), targets);
  if (Tape* tape = Tape::current()) tape->note_gradient(*loss.history());
  if (path.steps.empty()) {
    if (loss.history()->reads_replaced_target && !targets.empty() && std::ranges::all_of(targets, is_live_and_marked)) {
      throw GradientError(
          "grad: the loss reaches none of its targets, and was computed from parameters that have been updated since. "
          "Compute it again, or call backward for each loss and then step once");
    }
    return gradients;
  }

  if (Tape* tape = Tape::current()) {
    for (const Path::Step& step : path.steps) tape->note_gradient(*step.history);
  }
  const RecordingGradient recording;
  path.steps.back().upstream[0] = seed;
  path.steps.back().upstream[0].set_has_axes(true);
  for (auto step = path.steps.rbegin(); step != path.steps.rend(); ++step) {
    step_back(path, *step, add);
    if (!step->is_target) step->upstream.assign(step->upstream.size(), Var());
  }
  for (std::size_t target = 0; target < targets.size(); ++target) {
    const int position = path.target_positions[target];
    if (position == Path::kOffPath || !path.steps[position].upstream[0].defined()) continue;
    // Two targets may share one gradient, and each must be a handle of its own.
    gradients[target] = path.steps[position].upstream[0].alias();
    gradients[target].set_has_axes(targets[target].has_axes());
  }
  if (retain_history) return gradients;
  std::vector<History*> intermediates;
  for (const Path::Step& step : path.steps) {
    if (!step.was_held) intermediates.push_back(step.history);
  }
  free_rules(intermediates);
  return gradients;
}

}  // namespace jute
