#include "jit/cuda/row_registers.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace jute::jit::cuda {
namespace {

/// With more, the nests' own work would not fit in the 128 registers that a thread of the largest team can have.
constexpr int kMostHeldRegisters = 32;
/// Each point of a step is a copy of the nest's body, with an address of its own if packs do not fit.
constexpr int kMostPoints = 16;

struct Candidate {
  HeldValue held;
  std::size_t last_nest;
  /// Where the current row starts in the value, if every access walks through the row from there.
  std::optional<Index> row_start;
  std::int64_t row_length;
  /// Counts the values in the order of their first accesses.
  std::size_t number;
};

/// Returns what `access` adds to a point's number within its row, if that is the same for the whole row.
std::optional<Index> row_start_of(const Nest& nest, const Access& access) {
  Point in_row = coordinates_of(nest.extents);
  in_row[0] = 0;
  Index start = *access.index - flatten(in_row, nest.extents);
  const bool varies =
      start.mentions([](const Atom& atom) { return atom.kind != Atom::Kind::offset && !atom.is_coordinate(0); });
  if (varies || access.guard != kNoExpr || has_one_point_per_row(nest)) return std::nullopt;
  return start;
}

/// Returns the values that could be held.
std::vector<Candidate> find_candidates(const FusedKernel& kernel) {
  std::vector<Candidate> candidates;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const Nest& nest = kernel.nests[position].nest;
    const std::int64_t row_length = nest.extents.product(1, nest.rank());
    for (const Access& access : accesses_of(nest)) {
      const std::optional<Index> start = row_start_of(nest, access);
      const auto known =
          std::ranges::find(candidates, access.value, [](const Candidate& candidate) { return candidate.held.value; });
      if (known == candidates.end()) {
        const bool is_sum =
            access.load == kNoExpr && std::ranges::find(nest.stores, access.value, &Store::value)->combine;
        candidates.push_back({{access.value, position, is_sum}, position, start, row_length, candidates.size()});
        continue;
      }
      known->last_nest = position;
      if (known->row_start != start || known->row_length != row_length) known->row_start.reset();
    }
  }
  std::erase_if(candidates, [](const Candidate& candidate) {
    return !candidate.row_start || (!candidate.held.is_sum && candidate.last_nest == candidate.held.first_nest);
  });
  return candidates;
}

/// Returns one schedule for all nests that loop within a row, with no more points in a step than any has the registers
/// for. Returns nullopt if that would take packs from some nest.
std::optional<NestSchedule> common_schedule(const FusedKernel& kernel, const std::vector<NestSchedule>& schedules) {
  std::optional<NestSchedule> common;
  for (std::size_t position = 0; position < schedules.size(); ++position) {
    if (has_one_point_per_row(kernel.nests[position].nest)) continue;
    NestSchedule own = schedules[position];
    if (own.width > 1) own.singles = own.width * own.packs;
    if (!common) common = own;
    if ((common->width == 1) != (own.width == 1)) return std::nullopt;
    common->width = std::min(common->width, own.width);
    common->singles = std::min({common->singles, own.singles, kMostPoints});
    common->packs = common->singles / common->width;
    common->fills_packs &= own.fills_packs;
  }
  return common;
}

}  // namespace

RowRegisters choose_row_registers(const Program& program, const FusedKernel& kernel,
                                  std::vector<NestSchedule>& schedules) {
  const std::optional<NestSchedule> common = common_schedule(kernel, schedules);
  if (!common) return {};
  std::vector<Candidate> candidates = find_candidates(kernel);
  std::ranges::sort(candidates, {}, [&](const Candidate& candidate) {
    const bool is_shared =
        candidate.held.is_sum || std::ranges::count(kernel.locals, candidate.held.value, &Local::value) != 0;
    return std::pair(!is_shared, candidate.number);
  });

  RowRegisters chosen{.values = {}, .points = common->singles};
  std::vector<int> taken(kernel.nests.size());
  for (const Candidate& candidate : candidates) {
    const int registers = chosen.points * (size_of(program[candidate.held.value].dtype) == 8 ? 2 : 1);
    const auto first = candidate.held.is_sum ? taken.begin() : taken.begin() + candidate.held.first_nest;
    const auto end = candidate.held.is_sum ? taken.end() : taken.begin() + candidate.last_nest + 1;
    if (*std::max_element(first, end) + registers > kMostHeldRegisters) continue;
    std::for_each(first, end, [&](int& count) { count += registers; });
    chosen.values.push_back(candidate.held);
  }

  for (std::size_t position = 0; position < schedules.size() && !chosen.values.empty(); ++position) {
    if (has_one_point_per_row(kernel.nests[position].nest)) continue;
    const int vector_axis = schedules[position].vector_axis;
    schedules[position] = *common;
    schedules[position].vector_axis = vector_axis;
  }
  return chosen;
}

}  // namespace jute::jit::cuda
