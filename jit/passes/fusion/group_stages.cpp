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

constexpr int kMostStages = 24;
constexpr int kLargestKernel = 640;
constexpr int kMostChoices = 16;
constexpr int kNearestSiblings = 3;
constexpr Range kNoHalo{0, 0};

/// A run for each member of a group.
using Choice = std::vector<Run>;

/// As in Member.
struct Slide {
  Range halo = kNoHalo;
  std::int64_t rows_carried = 0;
};

bool has_windows(const std::vector<Slide>& slides) {
  return std::ranges::any_of(slides, [](const Slide& slide) { return slide.halo != kNoHalo; });
}

bool is_outer(const Choice& choice) {
  return std::ranges::all_of(choice, [](Run run) { return run.first == 0; });
}

std::size_t position_in(const std::vector<int>& members, int stage) {
  return std::ranges::lower_bound(members, stage) - members.begin();
}

/// Whether two addresses move alike, as the taps of a stencil do.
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
        is_one_nest_(stages.size(), true) {
    for (const Stage& stage : stages) {
      costs_.push_back(cost_of(stage.nest));
      auto& choices = choices_.emplace_back();
      for (const Run run : runs_of(stage)) choices.push_back({run});
    }
  }

  /// Plain merges come first, so that they are never crowded out by those that cost locality or repeat work.
  void fuse() {
    join_producers(FusionLevel::outer_rows);
    join_siblings();
    join_producers(policy_.fusion_level);
    join_producers(policy_.fusion_level);  // A merge may have opened the way for one that came before it.
    for (int stage = 0; stage < std::ssize(stages_); ++stage) add_epilogue(stage);
  }

  std::vector<Group> groups() {
    std::vector<Group> groups;
    for (const int id : graph_.groups_in_order()) {
      const std::vector<int>& members = graph_.members(id);
      const bool has_rows = members.size() > 1 && !stages_[members[0]].is_heavy();
      Choice choice = has_rows ? best_choice(members, choices_[id]) : Choice(members.size());
      if (has_rows && policy_.has_planes) choice = within_planes(members, choice).value_or(choice);
      const auto slides = has_rows ? slides_of(members, choice, true) : std::nullopt;
      Group& group = groups.emplace_back();
      for (std::size_t position = 0; position < members.size(); ++position) {
        const int stage = members[position];
        const Slide slide = slides ? (*slides)[position] : Slide{};
        group.push_back({&stages_[stage], choice[position], slide.halo, slide.rows_carried, escapes(stage, members),
                         is_read_outside(stage, members) ? boundaries_[stage] : ""});
      }
    }
    return groups;
  }

 private:
  void join_producers(FusionLevel most) {
    for (int consumer = 0; consumer < std::ssize(stages_); ++consumer) {
      for (const int producer : std::views::reverse(graph_.predecessors(consumer))) {
        if (graph_.group_of(producer) == graph_.group_of(consumer)) continue;
        // Each link of a running sum is left for the epilogue of its own product.
        if (is_running_sum(producer) && is_running_sum(consumer)) continue;
        const bool is_wasteful = most == FusionLevel::inner_rows && !pays_for_inner_rows(producer, consumer);
        const FusionLevel level = is_wasteful ? FusionLevel::windows : most;
        const std::string_view refusal = join(producer, consumer, level, false);
        if (!refusal.empty()) boundaries_[producer] = refusal;
      }
    }
  }

  bool is_running_sum(int stage) const { return roots_.reasons[stages_[stage].value] == Reason::running_sum; }

  /// Rows that are not outermost are strided, which pays only where a reduction is spread back over its source.
  bool pays_for_inner_rows(int producer, int consumer) const {
    const auto is_committed = [this](int stage) {
      return std::ranges::none_of(choices_[graph_.group_of(stage)], is_outer);
    };
    const auto reduces = [this](int stage) { return stages_[stage].reduces(); };
    const bool follows_reduction = reduces(producer) || std::ranges::any_of(graph_.predecessors(producer), reduces);
    const bool spreads = stages_[consumer].nest.extents.numel() > program_[stages_[producer].value].shape.numel();
    return (follows_reduction && spreads) || is_committed(producer) || is_committed(consumer);
  }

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

  /// Merges the groups of two stages. Returns why not, or nothing.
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
    std::vector<Choice> choices;
    for (const Choice& of_a : choices_[a]) {
      for (const Choice& of_b : choices_[b]) {
        const Run first_run = of_a[position_in(in_a, first)];
        const Run second_run = of_b[position_in(in_b, second)];
        if (are_siblings ? first_run != second_run : !window(second, second_run, first, first_run)) continue;
        Choice choice;
        for (const int stage : members) {
          choice.push_back(graph_.group_of(stage) == a ? of_a[position_in(in_a, stage)]
                                                       : of_b[position_in(in_b, stage)]);
        }
        if (choices.size() < kMostChoices && slides_of(members, choice, level != FusionLevel::outer_rows)) {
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
      std::erase_if(choices, [&](const Choice& choice) { return !suits_teams(members, choice, is_one_nest); });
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

  bool suits_teams(const std::vector<int>& members, const Choice& choice, bool is_one_nest) const {
    if (is_one_nest && std::ranges::count(choice, choice[0]) == std::ssize(choice)) return true;
    const bool reduces = std::ranges::any_of(members, [this](int stage) { return stages_[stage].reduces(); });
    const std::int64_t longest_row = reduces ? policy_.teams->longest_reduced_row : policy_.teams->longest_row;
    for (std::size_t position = 0; position < members.size(); ++position) {
      if (!fits_a_team(stages_[members[position]], choice[position], longest_row)) return false;
    }
    return true;
  }

  /// Each member's, if the choice is legal.
  std::optional<std::vector<Slide>> slides_of(const std::vector<int>& members, const Choice& choice, bool windows) {
    std::vector<Slide> slides(members.size());
    const std::int64_t rows = row_count(stages_[members.back()], choice.back());
    for (int position = static_cast<int>(members.size()) - 1; position >= 0; --position) {
      const int stage = members[position];
      std::optional<Range> halo;
      // In a later block, a reader has already done the rows before the end of its halo.
      std::int64_t first_read_again = Range::kUnbounded;
      for (int later = position + 1; later < std::ssize(members); ++later) {
        if (!reads(members[later], stage)) continue;
        const std::optional<Range> read = window(members[later], choice[later], stage, choice[position]);
        if (!read) return std::nullopt;
        const Range needed{slides[later].halo.low + read->low, slides[later].halo.high + read->high};
        halo = halo ? hull(*halo, needed) : needed;
        first_read_again = std::min(first_read_again, slides[later].halo.high + read->low);
      }
      if (halo) slides[position] = {*halo, halo->high - first_read_again};
      if (slides[position].halo == kNoHalo && row_count(stages_[stage], choice[position]) == rows) continue;
      // Blocks overlap in a halo, so such a value can live only in a thread's own scratch.
      if (!windows || escapes(stage, members) || !has_whole_rows(program_, stages_[stage], choice[position])) {
        return std::nullopt;
      }
    }
    return slides;
  }

  bool reads(int consumer, int producer) const {
    return std::ranges::binary_search(graph_.predecessors(consumer), producer);
  }

  /// Rows within the rows of `planes`, if a window slides over them or a reduction runs across them. Without those, a
  /// stencil over a batch of images, or a norm over their channels, would take a whole image through each stage.
  std::optional<Choice> within_planes(const std::vector<int>& members, const Choice& planes) {
    const auto slides = slides_of(members, planes, false);
    for (std::size_t position = 0; position < members.size(); ++position) {
      const Stage& stage = stages_[members[position]];
      const Run run = planes[position];
      if (!slides || run.empty() || run.first > 0 || run.last == stage.nest.rank() ||
          !(stage.nest.reduced.has(0) || has_whole_rows(program_, stage, run))) {
        return std::nullopt;
      }
    }
    for (const Run last : runs_within(stages_[members.back()], planes.back())) {
      const std::optional<Choice> choice = lined_up_with(members, planes, last);
      const auto inner_slides = choice ? slides_of(members, *choice, true) : std::nullopt;
      if (inner_slides && ((has_windows(*inner_slides) && has_long_rows(stages_[members.back()], last)) ||
                           reduces_across_rows(members, *choice)))
        return choice;
    }
    return std::nullopt;
  }

  /// For each member, the first run within its planes that suits its readers.
  std::optional<Choice> lined_up_with(const std::vector<int>& members, const Choice& planes, Run last) {
    Choice choice(members.size(), last);
    const std::int64_t rows = row_count(stages_[members.back()], last);
    for (int position = static_cast<int>(members.size()) - 1; position >= 0; --position) {
      const int stage = members[position];
      const auto suits = [&](Run run) {
        for (int later = position + 1; later < std::ssize(members); ++later) {
          if (reads(members[later], stage) && !window(members[later], choice[later], stage, run)) return false;
        }
        return !divides_lanes(stages_[stage], run) &&
               (!escapes(stage, members) || row_count(stages_[stage], run) == rows);
      };
      const std::vector<Run> runs =
          stage == members.back() ? std::vector{last} : runs_within(stages_[stage], planes[position]);
      const auto found = std::ranges::find_if(runs, suits);
      if (found == runs.end()) return std::nullopt;
      choice[position] = *found;
    }
    return choice;
  }

  bool reduces_across_rows(const std::vector<int>& members, const Choice& choice) const {
    return std::ranges::any_of(members, [&](int stage) {
      const Nest& nest = stages_[stage].nest;
      const auto is_another_pass = [&](int other) {
        return other != stage && stages_[other].nest.extents.numel() >= nest.extents.numel();
      };
      return !nest.reduced.has(0) && nest.reduced.meets(Axes::all(choice[position_in(members, stage)].first)) &&
             std::ranges::any_of(members, is_another_pass);
    });
  }

  std::optional<Range> window(int consumer, Run consumer_run, int producer, Run producer_run) {
    const auto [entry, is_new] = windows_.try_emplace({consumer, producer, consumer_run, producer_run});
    if (is_new) entry->second = rows_read(program_, stages_[consumer], consumer_run, stages_[producer], producer_run);
    return entry->second;
  }

  /// Outer rows if possible, that leave the innermost axis to vectors, and as many of them as possible.
  Choice best_choice(const std::vector<int>& members, const std::vector<Choice>& choices) const {
    const auto widest =
        std::ranges::max_element(members, {}, [this](int stage) { return stages_[stage].nest.extents.numel(); });
    const Stage& stage = stages_[*widest];
    return *std::ranges::max_element(choices, {}, [&](const Choice& choice) {
      const Run run = choice[widest - members.begin()];
      const bool divides = std::ranges::any_of(
          members, [&](int member) { return divides_lanes(stages_[member], choice[position_in(members, member)]); });
      return std::tuple(is_outer(choice), !run.empty(), !divides, run.last < stage.nest.rank(), run.last - run.first);
    });
  }

  void add_epilogue(int heavy) {
    const Kind kind = program_[stages_[heavy].value].kind();
    if (kind != Kind::matmul && kind != Kind::convolution && kind != Kind::convolution_image_gradient) return;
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
  /// By stage.
  std::vector<std::string_view> boundaries_;
  /// By group.
  std::vector<int> costs_;
  std::vector<bool> is_one_nest_;
  std::vector<std::vector<Choice>> choices_;
  std::map<std::tuple<int, int, Run, Run>, std::optional<Range>> windows_;
};

}  // namespace

std::vector<Group> group_stages(const Context& context, const std::vector<Stage>& stages, const Policy& policy) {
  Grouper grouper(context, stages, policy);
  if (policy.fuse) grouper.fuse();
  return grouper.groups();
}

}  // namespace jute::jit
