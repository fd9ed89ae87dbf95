#include "jit/cpu/prefetching.h"

#include <algorithm>
#include <map>

namespace jute::jit {
namespace {

/// How far ahead a load prefetches.
constexpr std::int64_t kPrefetchedElements = 512;

/// Returns how many elements ahead a load prefetches if it walks through its value. The hardware follows few streams,
/// no masked load, and no jump from one short row to the next, as through the heads of a permuted tensor.
std::optional<std::int64_t> distance_ahead(const Nest& nest, const NestSchedule& loops, const Index& address) {
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (!address.mentions(axis)) return std::nullopt;
  }
  const std::int64_t step = loops.outer.empty() ? 0 : address.factor_of(loops.outer.back());
  const auto lies_between = [&](int axis) { return address.factor_of(axis) > 1 && address.factor_of(axis) < step; };
  if (std::ranges::none_of(loops.outer, lies_between)) return kPrefetchedElements;
  return step * ceil_div(kPrefetchedElements, nest.extents[loops.vector_axis]);
}

}  // namespace

void add_prefetches(const Arrangement& arrangement, Schedule& schedule) {
  const FusedKernel& kernel = arrangement.kernel;
  struct Reader {
    std::size_t nest;
    ExprId first_load, last_load;
  };
  std::map<ValueId, Reader> most_expensive;
  for (std::size_t position = 0; position < kernel.nests.size(); ++position) {
    const Nest& nest = kernel.nests[position].nest;
    for (ExprId id = 0; id < std::ssize(nest.exprs); ++id) {
      const Expr& load = nest.exprs[id];
      if (load.kind != Expr::Kind::load || load.index.factor_of(schedule.nests[position].vector_axis) != 1) continue;
      Reader& known = most_expensive.try_emplace(load.value, Reader{position, id, id}).first->second;
      if (cost_of(nest) > cost_of(kernel.nests[known.nest].nest)) known = {position, id, id};
      if (known.nest == position) known.last_load = id;
    }
  }
  for (const Local& local : kernel.locals) most_expensive.erase(local.value);
  for (const FieldCopy& copy : arrangement.field_copies) most_expensive.erase(copy.value);

  for (const auto& [value, reader] : most_expensive) {
    const Nest& nest = kernel.nests[reader.nest].nest;
    NestSchedule& loops = schedule.nests[reader.nest];
    const Index& address = nest.exprs[reader.first_load].index;
    const bool is_one_stream = loops.vector_axis == loops.row_axis && nest.reduced.empty();
    if (schedule.has_blocks && !is_one_stream && address.factor_of(*loops.row_axis) != 0) {
      loops.prefetches[reader.first_load] = address.factor_of(*loops.row_axis) * schedule.block_rows;
    } else if (const std::optional<std::int64_t> distance = distance_ahead(nest, loops, address)) {
      loops.prefetches[reader.first_load] = loops.prefetches[reader.last_load] = *distance;
    }
  }
}

}  // namespace jute::jit
