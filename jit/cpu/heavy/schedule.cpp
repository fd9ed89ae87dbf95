#include "jit/cpu/heavy/schedule.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace jute::jit::heavy {
namespace {

bool has_32_registers(Isa isa) { return isa == Isa::x86_64_v4 || isa == Isa::aarch64; }

}  // namespace

Machine::Machine(Dtype dtype, const CpuTarget& target, int threads)
    : dtype(dtype),
      threads(threads),
      accumulator_bytes(size_of(info_of(dtype).computed_in)),
      width(Int{target.lanes} * 4 / accumulator_bytes),
      tile_columns(width * abi::tile_vectors(has_32_registers(target.isa), target.lanes)),
      block_elements((has_32_registers(target.isa) ? 512 : 256) * Int{1024} / accumulator_bytes),
      has_byte_dots(target.has_byte_dots),
      has_paired_steps(target.has_bfloat16_dots && target.lanes == 16 && dtype == Dtype::bfloat16) {}

Cut cut_into(Int extent, Int parts, Int multiple) {
  const Int size = round_up(ceil_div(extent, parts), multiple);
  return {extent, size, ceil_div(extent, size)};
}

Cut cut_by(Int extent, Int size, Int multiple) { return cut_into(extent, ceil_div(extent, size), multiple); }

Cut cut_depth(Int depth, Int results) {
  constexpr Int kShortestPart = 1024;
  constexpr Int kMostParts = 64;
  constexpr Int kMostPartials = Int{1} << 20;
  const Int parts = std::min({depth / kShortestPart, kMostParts, kMostPartials / results});
  return cut_into(depth, parts < 4 ? 1 : static_cast<Int>(std::bit_floor(static_cast<std::uint64_t>(parts))), 16);
}

void cut_product(abi::ProductCuts& cuts, const ProductWork& work, const Machine& machine) {
  constexpr double kTaskCost = 8192;
  const Int fewest_row_parts = ceil_div(work.rows, work.most_rows);
  const Int fewest_column_parts = ceil_div(work.columns, work.most_columns);
  double best = std::numeric_limits<double>::infinity();
  for (Int extra = 0; extra < machine.threads; ++extra) {
    const Cut columns = cut_into(work.columns, fewest_column_parts + extra, machine.tile_columns);
    const Int others = columns.parts * work.count;
    const Int rounds = ceil_div(others * fewest_row_parts, machine.threads);
    for (const Int row_parts : {fewest_row_parts, rounds * machine.threads / others, machine.threads}) {
      const Cut rows = cut_into(work.rows, std::max(row_parts, fewest_row_parts), 2);
      const Int step = (rows.size * (columns.size + work.left_cost)) + (columns.size * work.right_cost);
      const double time = static_cast<double>(ceil_div(others * rows.parts, machine.threads)) *
                          ((static_cast<double>(step) * static_cast<double>(work.depth)) + kTaskCost);
      if (time < best) {
        best = time;
        cuts.rows = rows;
        cuts.columns = columns;
      }
    }
  }
}

Call make_call(const Template& kernel, std::initializer_list<Argument> addresses, Int tasks, Int multiply_adds,
               const Machine& machine) {
  constexpr Int kLeastTileWork = 4096;
  constexpr Int kTaskWork = 128;
  const Int work = (multiply_adds / machine.width) + (tasks * kTaskWork);
  return {.source = fmt::format(R"(#include "codegen_templates/cpu/heavy/{0}.h"
using namespace jute::kernel;

extern "C" void kernel(const Word* arguments, const Tile& tile, char* scratch) {{
  const auto& node = *reinterpret_cast<const {1}<{2}{3}>*>(arguments);
  for (Int task = tile.row_begin; task < tile.row_end; ++task) node.run(task, reinterpret_cast<Accumulator<{2}>*>(scratch));
}}
)",
                                kernel.file, kernel.name, info_of(machine.dtype).element, kernel.variant),
          .arguments = addresses,
          .grid = {.rows = tasks, .tile_rows = ceil_div(kLeastTileWork, work / tasks)},
          .work = work};
}

void append_epilogue(Call& call, const std::optional<Epilogue>& epilogue) {
  call.arguments.push_back({.base = epilogue ? Argument::Base::kernel : Argument::Base::none});
  if (epilogue) call.arguments.insert(call.arguments.end(), epilogue->arguments.begin(), epilogue->arguments.end());
}

}  // namespace jute::jit::heavy
