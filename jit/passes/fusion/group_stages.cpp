#include "jit/passes/fusion/group_stages.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <tuple>
#include <unordered_map>
#include <utility>

#include "jit/passes/fusion/merge_graph.h"

namespace jute::jit {
namespace {

/// The most stages in one kernel, and their greatest total cost_of. A larger kernel is slow to compile.
constexpr int kMostStages = 24;
constexpr int kLargestKernel = 640;
/// How many choices of rows a group remembers.
constexpr int kMostChoices = 16;
/// How many earlier readers of the same value a stage tries to join.
constexpr int kNearestSiblings = 3;
constexpr Range kNoHalo{0, 0};

/// The row axes of each member of a group.
using RowChoice = std::vector<RowAxes>;

/// The rows of a stage that its readers need beyond the current block. Member describes the fields.
struct Window {
  Range halo = kNoHalo;
  std::int64_t rows_carried = 0;
};

bool has_windows(const std::vector<Window>& windows) {
  return std::ranges::any_of(windows, [](const Window& window) { return window.halo != kNoHalo; });
}

bool is_outer(const RowChoice& choice) {
  return std::ranges::all_of(choice, [](RowAxes axes) { return axes.first == 0; });
}

std::size_t position_in(const std::vector<int>& members, int stage) {
  return std::ranges::lower_bound(members, stage) - members.begin();
}

/// Whether two addresses differ by the same amount at every point, as the taps of a stencil do.
bool are_neighbours(const Index& a, const Index& b) {
  const Index distance = a - b;
  return std::ranges::all_of(distance.terms(), [](const Term& term) {
    return term.atom.kind == Atom::Kind::offset && term.atom.range.high - term.atom.range.low <= kWidestWindow;
  });
}

std::vector<std::vector<int>> producers_of(const std::vector<Stage>& stages, int values) {
  std::vector<int> stage_of(values, -1);
  std::vector<std::vector<int>> producers;
  for (const Stage& stage : stages) {
    stage_of[stage.value] = static_cast<int>(producers.size());
    auto& own = producers.emplace_back();
    for (const ValueId input : stage.inputs) {
      if (stage_of[input] >= 0) own.push_back(stage_of[input]);
    }
  }
  return producers;
}

class Grouper {
 public:
  Grouper(const Context& context, const std::vector<Stage>& stages, const Policy& policy)
      : policy_(policy),
        program_(context.program),
        roots_(context.roots),
        stages_(stages),
        graph_(producers_of(stages, context.program.size())),
        boundaries_(stages.size()),
        is_one_nest_(stages.size(), true),
        rows_read_(stages.size()) {
    for (const Stage& stage : stages) {
      costs_.push_back(roots_.reasons[stage.value] == Reason::too_deep ? kLargestKernel : cost_of(stage.nest));
      auto& choices = choices_.emplace_back();
      for (const RowAxes axes : row_choices(stage)) choices.push_back({axes});
    }
  }

  /// Plain merges come first, so that they are never crowded out by those that cost locality or repeat work.
  /// The small work after a reduction down columns waits until siblings have joined. Otherwise it could join the small
  /// work before another such reduction, and so keep the two in separate passes.
  void fuse() {
    join_producers(FusionLevel::outer_rows, find_work_after_columns());
    join_siblings();
    const std::vector<bool> none(stages_.size());
    join_producers(policy_.fusion_level, none);
    join_producers(policy_.fusion_level, none);  // A merge may have opened the way for one that came before it.
    for (int stage = 0; stage < std::ssize(stages_); ++stage) add_epilogue(stage);
  }

  std::vector<Group> groups() {
    std::vector<Group> groups;
    for (const int id : graph_.groups_in_order()) {
      const std::vector<int>& members = graph_.members(id);
      const bool has_rows = members.size() > 1 && !stages_[members[0]].is_heavy();
      RowChoice choice = has_rows ? best_choice(members, choices_[id]) : RowChoice(members.size());
      if (has_rows && policy_.has_planes) choice = within_planes(members, choice).value_or(choice);
      const auto windows = has_rows ? windows_of(members, choice, true) : std::nullopt;
      Group& group = groups.emplace_back();
      for (std::size_t position = 0; position < members.size(); ++position) {
        const int stage = members[position];
        const Window window = windows ? (*windows)[position] : Window{};
        group.push_back({&stages_[stage], choice[position], window.halo, window.rows_carried, escapes(stage, members),
                         is_read_outside(stage, members) ? boundaries_[stage] : ""});
      }
    }
    return groups;
  }

 private:
  /// Marks the stages that go on from the results of a reduction down columns, and have no more points than those.
  std::vector<bool> find_work_after_columns() const {
    std::vector<bool> marks(stages_.size());
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      marks[stage] = std::ranges::any_of(graph_.predecessors(stage), [&](int producer) {
        const Stage& before = stages_[producer];
        return (marks[producer] || before.nest.reduced.has(0)) &&
               program_[before.value].shape.numel() >= stages_[stage].nest.extents.numel();
      });
    }
    return marks;
  }

  /// Merges each stage that is not marked in `waits` with the stages that it reads, as far as the level `most` allows.
  void join_producers(FusionLevel most, const std::vector<bool>& waits) {
    // Two large groups meet at many edges. They get the same answer at each until one of them grows.
    using GroupAndSize = std::pair<int, std::size_t>;
    std::map<std::tuple<GroupAndSize, GroupAndSize, FusionLevel>, std::string_view> answers;
    const auto state_of = [this](int stage) {
      return GroupAndSize(graph_.group_of(stage), graph_.members(graph_.group_of(stage)).size());
    };
    for (int consumer = 0; consumer < std::ssize(stages_); ++consumer) {
      if (waits[consumer]) continue;
      for (const int producer : std::views::reverse(graph_.predecessors(consumer))) {
        if (graph_.group_of(producer) == graph_.group_of(consumer)) continue;
        // Each addition of a running sum is left for the epilogue of its own product.
        if (is_running_sum(producer) && is_running_sum(consumer)) continue;
        const bool is_wasteful = most == FusionLevel::inner_rows && !pays_for_inner_rows(producer, consumer);
        const FusionLevel level = is_wasteful ? FusionLevel::windows : most;
        const auto [answer, is_new] = answers.try_emplace({state_of(producer), state_of(consumer), level});
        if (is_new) answer->second = join(producer, consumer, level, false);
        if (!answer->second.empty()) boundaries_[producer] = answer->second;
      }
    }
  }

  bool is_running_sum(int stage) const { return roots_.reasons[stages_[stage].value] == Reason::running_sum; }

  /// Rows that are not outermost are strided, which pays only where a reduction is spread back over its source.
  bool pays_for_inner_rows(int producer, int consumer) const {
    const auto has_only_inner_rows = [this](int stage) {
      return std::ranges::none_of(choices_[graph_.group_of(stage)], is_outer);
    };
    const auto reduces = [this](int stage) { return stages_[stage].reduces(); };
    const bool follows_reduction = reduces(producer) || std::ranges::any_of(graph_.predecessors(producer), reduces);
    const bool spreads = stages_[consumer].nest.extents.numel() > program_[stages_[producer].value].shape.numel();
    return (follows_reduction && spreads) || has_only_inner_rows(producer) || has_only_inner_rows(consumer);
  }

  /// Merges stages that read the same large value in the same way, so that it is read from memory once.
  void join_siblings() {
    struct Reader {
      int stage;
      const Index* address;
    };
    std::unordered_map<ValueId, std::vector<Reader>> readers;
    for (int stage = 0; stage < std::ssize(stages_); ++stage) {
      const Nest& nest = stages_[stage].nest;
      for (const Expr& load : nest.exprs) {
        if (load.kind != Expr::Kind::load || program_[load.value].shape.numel() < nest.extents.numel()) continue;
        std::vector<Reader>& earlier = readers[load.value];
        for (auto other = earlier.rbegin(); other != earlier.rend() && other - earlier.rbegin() < kNearestSiblings;
             ++other) {
          const bool is_alike =
              stages_[other->stage].nest.extents == nest.extents && are_neighbours(*other->address, load.index);
          if (is_alike && graph_.group_of(other->stage) != graph_.group_of(stage)) {
            join(other->stage, stage, FusionLevel::outer_rows, true);
          }
        }
        if (earlier.empty() || earlier.back().stage != stage) earlier.push_back({stage, &load.index});
      }
    }
  }

  /// Merges the groups of two stages and returns "", or returns why they cannot merge.
  std::string_view join(int first, int second, FusionLevel level, bool are_siblings) {
    const int a = graph_.group_of(first);
    const int b = graph_.group_of(second);
    if (choices_[a].empty() || choices_[b].empty()) return "a scatter, matmul, convolution or attention runs apart";
    const std::vector<int>& in_a = graph_.members(a);
    const std::vector<int>& in_b = graph_.members(b);
    if (in_a.size() + in_b.size() > kMostStages || costs_[a] + costs_[b] > kLargestKernel) {
      return explain(Reason::too_long);
    }

    std::vector<int> members;
    std::ranges::merge(in_a, in_b, std::back_inserter(members));
    std::vector<RowChoice> choices;
    for (const RowChoice& of_a : choices_[a]) {
      for (const RowChoice& of_b : choices_[b]) {
        const RowAxes first_axes = of_a[position_in(in_a, first)];
        const RowAxes second_axes = of_b[position_in(in_b, second)];
        if (are_siblings ? first_axes != second_axes : !rows_read_by(second, second_axes, first, first_axes)) continue;
        RowChoice choice;
        for (const int stage : members) {
          choice.push_back(graph_.group_of(stage) == a ? of_a[position_in(in_a, stage)]
                                                       : of_b[position_in(in_b, stage)]);
        }
        if (choices.size() < kMostChoices && windows_of(members, choice, level != FusionLevel::outer_rows)) {
          choices.push_back(std::move(choice));
        }
      }
    }
    if (choices.empty()) return "a reader needs elements from beyond its own rows";
    if (level != FusionLevel::inner_rows && std::ranges::none_of(choices, is_outer)) {
      return "a reader could share only strided rows with it";
    }
    const bool is_one_nest = policy_.teams && is_one_nest_[a] && is_one_nest_[b] && share_a_nest(in_a, in_b);
    if (policy_.teams) {
      std::erase_if(choices, [&](const RowChoice& choice) { return !suits_teams(members, choice, is_one_nest); });
    }
    if (choices.empty()) return "its rows are too long for one block of threads, or only partly reduced";
    if (!graph_.merge(a, b)) return "another kernel must run between it and a reader";
    choices_[a] = std::move(choices);
    costs_[a] += costs_[b];
    is_one_nest_[a] = is_one_nest;
    return {};
  }

  bool share_a_nest(const std::vector<int>& some, const std::vector<int>& others) const {
    return std::ranges::all_of(some, [&](int one) {
      return std::ranges::all_of(others, [&](int other) {
        return can_share_a_nest(stages_[std::min(one, other)], stages_[std::max(one, other)]);
      });
    });
  }

  bool suits_teams(const std::vector<int>& members, const RowChoice& choice, bool is_one_nest) const {
    if (is_one_nest && std::ranges::count(choice, choice[0]) == std::ssize(choice)) return true;
    const bool reduces = std::ranges::any_of(members, [this](int stage) { return stages_[stage].reduces(); });
    const std::int64_t longest_row = reduces ? policy_.teams->longest_reduced_row : policy_.teams->longest_row;
    for (std::size_t position = 0; position < members.size(); ++position) {
      if (!fits_a_team(stages_[members[position]], choice[position], longest_row)) return false;
    }
    return true;
  }

  /// Returns each member's Window, or nullopt if `choice` is not legal.
  std::optional<std::vector<Window>> windows_of(const std::vector<int>& members, const RowChoice& choice,
                                                bool allows_windows) {
    std::vector<Window> windows(members.size());
    const std::int64_t rows = row_count(stages_[members.back()], choice.back());
    for (int position = static_cast<int>(members.size()) - 1; position >= 0; --position) {
      const int stage = members[position];
      std::optional<Range> halo;
      // In a later block, a reader has already done the rows before the end of its halo.
      std::int64_t first_read_again = Range::kUnbounded;
      for (int later = position + 1; later < std::ssize(members); ++later) {
        if (!reads(members[later], stage)) continue;
        const std::optional<Range> read = rows_read_by(members[later], choice[later], stage, choice[position]);
        if (!read) return std::nullopt;
        const Range needed{windows[later].halo.low + read->low, windows[later].halo.high + read->high};
        halo = halo ? hull(*halo, needed) : needed;
        first_read_again = std::min(first_read_again, windows[later].halo.high + read->low);
      }
      if (halo) windows[position] = {*halo, halo->high - first_read_again};
      if (windows[position].halo == kNoHalo && row_count(stages_[stage], choice[position]) == rows) continue;
      // Blocks overlap in a halo, so such a value can live only in a thread's own scratch.
      if (!allows_windows || escapes(stage, members) || !has_whole_rows(program_, stages_[stage], choice[position])) {
        return std::nullopt;
      }
    }
    return windows;
  }

  bool reads(int consumer, int producer) const {
    return std::ranges::binary_search(graph_.predecessors(consumer), producer);
  }

  /// Makes the rows `planes` into planes, and returns smaller rows within them, if a window slides over those rows or a
  /// reduction runs across them. Otherwise a stencil over a batch of images, or a norm over their channels, would take
  /// a whole image through each stage.
  std::optional<RowChoice> within_planes(const std::vector<int>& members, const RowChoice& planes) {
    const auto windows = windows_of(members, planes, false);
    for (std::size_t position = 0; position < members.size(); ++position) {
      const Stage& stage = stages_[members[position]];
      const RowAxes axes = planes[position];
      if (!windows || axes.empty() || axes.first > 0 || axes.last == stage.nest.rank() ||
          !(stage.nest.reduced.has(0) || has_whole_rows(program_, stage, axes))) {
        return std::nullopt;
      }
    }
    for (const RowAxes last : row_choices_within(stages_[members.back()], planes.back())) {
      const std::optional<RowChoice> choice = lined_up_with(members, planes, last);
      const auto inner_windows = choice ? windows_of(members, *choice, true) : std::nullopt;
      if (inner_windows && ((has_windows(*inner_windows) && has_long_rows(stages_[members.back()], last)) ||
                            reduces_across_rows(members, *choice)))
        return choice;
    }
    return std::nullopt;
  }

  /// Given the row axes `last` of the last member, chooses for each other member the first rows within its planes that
  /// suit its readers.
  std::optional<RowChoice> lined_up_with(const std::vector<int>& members, const RowChoice& planes, RowAxes last) {
    RowChoice choice(members.size(), last);
    const std::int64_t rows = row_count(stages_[members.back()], last);
    for (int position = static_cast<int>(members.size()) - 1; position >= 0; --position) {
      const int stage = members[position];
      const auto suits = [&](RowAxes axes) {
        for (int later = position + 1; later < std::ssize(members); ++later) {
          if (reads(members[later], stage) && !rows_read_by(members[later], choice[later], stage, axes)) return false;
        }
        return !needs_division_in_lanes(stages_[stage], axes) &&
               (!escapes(stage, members) || row_count(stages_[stage], axes) == rows);
      };
      const std::vector<RowAxes> candidates =
          stage == members.back() ? std::vector{last} : row_choices_within(stages_[stage], planes[position]);
      const auto found = std::ranges::find_if(candidates, suits);
      if (found == candidates.end()) return std::nullopt;
      choice[position] = *found;
    }
    return choice;
  }

  /// Whether a member reduces an axis between its planes and its rows, and another member makes a pass as large.
  bool reduces_across_rows(const std::vector<int>& members, const RowChoice& choice) const {
    return std::ranges::any_of(members, [&](int stage) {
      const Nest& nest = stages_[stage].nest;
      const auto is_another_pass = [&](int other) {
        return other != stage && stages_[other].nest.extents.numel() >= nest.extents.numel();
      };
      return !nest.reduced.has(0) && nest.reduced.meets(Axes::all(choice[position_in(members, stage)].first)) &&
             std::ranges::any_of(members, is_another_pass);
    });
  }

  /// rows_read, remembered.
  std::optional<Range> rows_read_by(int consumer, RowAxes consumer_axes, int producer, RowAxes producer_axes) {
    const auto [entry, is_new] = rows_read_[consumer].try_emplace({producer, consumer_axes, producer_axes});
    if (is_new) entry->second = rows_read(program_, stages_[consumer], consumer_axes, stages_[producer], producer_axes);
    return entry->second;
  }

  /// Prefers outer rows, then rows that leave the innermost axis to vectors, then rows of more axes.
  RowChoice best_choice(const std::vector<int>& members, const std::vector<RowChoice>& choices) const {
    const auto widest =
        std::ranges::max_element(members, {}, [this](int stage) { return stages_[stage].nest.extents.numel(); });
    const Stage& stage = stages_[*widest];
    return *std::ranges::max_element(choices, {}, [&](const RowChoice& choice) {
      const RowAxes axes = choice[widest - members.begin()];
      const bool divides = std::ranges::any_of(members, [&](int member) {
        return needs_division_in_lanes(stages_[member], choice[position_in(members, member)]);
      });
      return std::tuple(is_outer(choice), !axes.empty(), !divides, axes.last < stage.nest.rank(),
                        axes.last - axes.first);
    });
  }

  /// Merges into a heavy stage the first group of its readers that can be its epilogue.
  void add_epilogue(int heavy) {
    if (!info_of(program_[stages_[heavy].value].kind()).takes_epilogue) return;
    for (const int consumer : graph_.successors(heavy)) {
      const int group = graph_.group_of(consumer);
      const std::vector<int>& members = graph_.members(group);
      const auto follows = [&](int stage) { return can_follow(stage, heavy, members); };
      if (std::ranges::all_of(members, follows) && graph_.merge(graph_.group_of(heavy), group)) return;
    }
  }

  /// Whether `stage` can run on any rectangle of the heavy node's result, with plain vector loads.
  bool can_follow(int stage, int heavy, const std::vector<int>& members) const {
    const Nest& nest = stages_[stage].nest;
    const Shape& result = program_[stages_[heavy].value].shape;
    if (stage < heavy || stages_[stage].is_heavy() || stages_[stage].reduces()) return false;
    if (nest.extents.numel() != result.numel() || nest.extents.back() != result.back()) return false;
    const Dependence dependence(nest);
    const bool is_contiguous = std::ranges::all_of(nest.exprs, [&](const Expr& expr) {
      const auto stride = dependence.stride(expr.index, nest.rank() - 1);
      return stride == 0 || stride == 1;
    });
    return is_contiguous && std::ranges::all_of(graph_.predecessors(stage), [&](int producer) {
             const bool is_inside = producer == heavy || std::ranges::binary_search(members, producer);
             return !is_inside || reads_only_at(stages_[stage], stages_[producer].value, stages_[stage].store().index);
           });
  }

  bool is_read_outside(int stage, const std::vector<int>& members) const {
    return !std::ranges::all_of(graph_.successors(stage),
                                [&](int reader) { return std::ranges::binary_search(members, reader); });
  }

  bool escapes(int stage, const std::vector<int>& members) const {
    return program_[stages_[stage].value].kept || is_read_outside(stage, members);
  }

  const Policy& policy_;
  const Program& program_;
  const Roots& roots_;
  const std::vector<Stage>& stages_;
  MergeGraph graph_;
  /// By stage: why its last merge with a reader was refused.
  std::vector<std::string_view> boundaries_;
  /// These three are by group.
  std::vector<int> costs_;
  std::vector<bool> is_one_nest_;
  std::vector<std::vector<RowChoice>> choices_;
  /// By consumer.
  std::vector<std::map<std::tuple<int, RowAxes, RowAxes>, std::optional<Range>>> rows_read_;
};

}  // namespace

std::vector<Group> group_stages(const Context& context, const std::vector<Stage>& stages, const Policy& policy) {
  Grouper grouper(context, stages, policy);
  if (policy.fuse) grouper.fuse();
  return grouper.groups();
}

}  // namespace jute::jit
