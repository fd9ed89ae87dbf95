#include "jit/passes/fusion/form_kernel.h"

#include <algorithm>

#include "jit/passes/fusion/normalize_axes.h"

namespace jute::jit {
namespace {

/// The members that share one nest.
using Bundle = std::vector<const Member*>;

bool contains(const std::vector<ValueId>& values, ValueId value) {
  return std::ranges::find(values, value) != values.end();
}

bool reads(const Member& consumer, const Member& producer) {
  return contains(consumer.stage->inputs, producer.stage->value);
}

bool can_join(const Member& member, const Bundle& bundle) {
  return std::ranges::all_of(bundle, [&](const Member* other) {
    return other->row_axes == member.row_axes && other->halo == member.halo &&
           can_share_a_nest(*other->stage, *member.stage);
  });
}

/// Puts each member in the first bundle that it can join, but in none before a bundle that it reads.
std::vector<Bundle> bundle(const Group& group) {
  std::vector<Bundle> bundles;
  for (const Member& member : group) {
    auto first = bundles.begin();
    for (auto earlier = bundles.begin(); earlier != bundles.end(); ++earlier) {
      if (std::ranges::any_of(*earlier, [&](const Member* other) { return reads(member, *other); })) first = earlier;
    }
    const auto found =
        std::find_if(first, bundles.end(), [&](const Bundle& bundle) { return can_join(member, bundle); });
    (found == bundles.end() ? bundles.emplace_back() : *found).push_back(&member);
  }
  return bundles;
}

std::int64_t count_loads(const FusedKernel& kernel, ValueId value) {
  const auto is_load = [value](const Expr& expr) { return expr.kind == Expr::Kind::load && expr.value == value; };
  std::int64_t count = 0;
  for (const KernelNest& part : kernel.nests) count += std::ranges::count_if(part.nest.exprs, is_load);
  return count;
}

void add_nests(const Context& context, const Group& group, FusedKernel& kernel) {
  const std::vector<Bundle> bundles = bundle(group);
  for (const Bundle& members : bundles) {
    std::vector<ValueId> values;
    for (const Member* member : members) values.push_back(member->stage->value);
    KernelNest& part = kernel.nests.emplace_back();
    part.nest = values.size() == 1 ? members[0]->stage->nest : lower_together(context, values);
    part.row_axis = normalize_axes(part.nest, bundles.size() > 1 ? std::optional(members[0]->row_axes) : std::nullopt);
    part.halo = members[0]->halo;
  }
  kernel.rows = row_count(*group.back().stage, group.back().row_axes);
  if (bundles.size() > 1) kernel.planes = plane_count(*group.back().stage, group.back().row_axes);
}

void add_epilogue(const Context& context, const Group& group, FusedKernel& kernel) {
  const Shape& shape = context.program[group[0].stage->value].shape;
  std::vector<ValueId> values;
  for (const Member& member : std::span(group).subspan(1)) values.push_back(member.stage->value);
  if (!values.empty()) {
    kernel.nests.push_back({lower_as_matrix(context, values, shape.numel() / shape.back(), shape.back())});
  }
}

/// Returns the scratch for a member's result, or nullopt if some access would have to divide to find its slice.
std::optional<Local> as_local(const Program& program, const Member& member, const FusedKernel& kernel) {
  const Stage& stage = *member.stage;
  const std::int64_t rows = row_count(stage, member.row_axes);
  const std::int64_t plane_elements = program[stage.value].shape.numel() / plane_count(stage, member.row_axes);
  if (has_whole_rows(program, stage, member.row_axes)) {
    return Local{stage.value, plane_elements / rows, member.halo, member.rows_carried};
  }
  const std::int64_t row_elements = row_stride(stage, member.row_axes);
  bool divides = kernel.nests.size() == 1;
  each_address(kernel, stage.value,
               [&](const Index& address) { divides |= floor_div(address, rows * row_elements).divides(); });
  if (divides) return std::nullopt;
  return Local{stage.value, row_elements, member.halo, 0, plane_elements / (rows * row_elements)};
}

/// Decides where each member's result goes: to memory, to scratch, or nowhere.
void assign_results(const Context& context, const Group& group, FusedKernel& kernel) {
  std::vector<ValueId> own;
  for (const Member& member : group) {
    const Stage& stage = *member.stage;
    const bool is_internal = !member.escapes && !stage.is_heavy();
    if (is_internal && count_loads(kernel, stage.value) == 0) {
      for (KernelNest& part : kernel.nests) {
        std::erase_if(part.nest.stores, [&](const Store& store) { return store.value == stage.value; });
      }
    } else if (const auto local = is_internal ? as_local(context.program, member, kernel) : std::nullopt) {
      kernel.locals.push_back(*local);
    } else {
      kernel.writes.push_back(stage.value);
    }
    own.push_back(stage.value);
    for (const ValueId input : stage.inputs) {
      if (!contains(own, input) && !contains(kernel.reads, input)) kernel.reads.push_back(input);
    }
  }
}

void find_overwrites(const Context& context, const Group& group, FusedKernel& kernel) {
  const Program& program = context.program;
  const auto can_give_memory = [&](ValueId value) {
    if (kernel.heavy && contains(group[0].stage->inputs, value)) return false;
    return (value == kernel.heavy || contains(kernel.reads, value)) && count_loads(kernel, value) == 1;
  };
  for (const KernelNest& part : kernel.nests) {
    for (const Store& store : part.nest.stores) {
      const Value& written = program[store.value];
      if (part.nest.scatter && count_loads(kernel, written.operands[1]) == 0) {
        kernel.overwrites.emplace_back(store.value, written.operands[1]);
      }
      if (store.combine || !contains(kernel.writes, store.value)) continue;
      for (const Expr& load : part.nest.exprs) {
        if (load.kind != Expr::Kind::load || load.index != store.index) continue;
        const bool fits =
            program[load.value].shape.numel() == written.shape.numel() && size_of(load.dtype) == size_of(written.dtype);
        if (fits && can_give_memory(load.value)) kernel.overwrites.emplace_back(store.value, load.value);
      }
    }
  }
  // Taking a buffer's memory saves an allocation that would outlive the Plan.
  std::ranges::sort(kernel.overwrites, {},
                    [&](const auto& pair) { return std::pair(program[pair.second].kind() != Kind::buffer, pair); });
}

}  // namespace

FusedKernel form_kernel(const Context& context, const Group& group) {
  FusedKernel kernel;
  if (group[0].stage->is_heavy()) {
    kernel.heavy = group[0].stage->value;
    kernel.heavy_escapes = group[0].escapes;
    add_epilogue(context, group, kernel);
  } else {
    add_nests(context, group, kernel);
  }
  assign_results(context, group, kernel);
  find_overwrites(context, group, kernel);
  for (const Member& member : group) kernel.roots.push_back({member.stage->value, member.boundary});
  return kernel;
}

}  // namespace jute::jit
