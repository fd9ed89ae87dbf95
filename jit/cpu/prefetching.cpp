#include "jit/cpu/prefetching.h"

#include <algorithm>
#include <map>

namespace jute::jit {
namespace {

/// How far ahead in memory a load prefetches. Through permuted heads, that reaches those that come next.
constexpr std::int64_t kPrefetchedElements = 256;

/// Whether a load walks through all of its value. The hardware follows few such streams, and no masked load.
bool walks(const Nest& nest, const Index& address) {
  for (int axis = 0; axis < nest.rank(); ++axis) {
    if (!address.mentions(axis)) return false;
  }
  return true;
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
    } else if (walks(nest, address)) {
      loops.prefetches[reader.first_load] = loops.prefetches[reader.last_load] = kPrefetchedElements;
    }
  }
}

}  // namespace jute::jit
