#include <algorithm>
#include <cstdlib>
#include <utility>

#include "codegen_templates/cpu/heavy/matmul_plan.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {
namespace {

using abi::MatmulPlan;
using Stage = abi::MatmulStage;

/// Up to these many rows, reading the right operand as it lies beats packing it.
constexpr Int kMostDotRows = 8;
constexpr Int kMostAddRows = 4;

/// Enough to repay packing the right operand, yet so few that a slow thread's tasks can be stolen.
constexpr Int kMostRows = 512;

/// The batch axes, innermost first, with neighbours merged.
std::vector<abi::BatchAxis> batch_axes(const View& left, const View& right) {
  std::vector<abi::BatchAxis> axes;
  for (int axis = left.shape.rank() - 3; axis >= 0; --axis) {
    const abi::BatchAxis next{left.shape[axis], left.strides[axis], right.strides[axis]};
    if (next.size == 1) continue;
    if (!axes.empty() && next.left_stride == axes.back().size * axes.back().left_stride &&
        next.right_stride == axes.back().size * axes.back().right_stride) {
      axes.back().size *= next.size;
    } else {
      axes.push_back(next);
    }
  }
  return axes;
}

Stage stage_for(const MatmulPlan& plan, Int rows, Int columns, Int depth, const Machine& machine) {
  const bool along_columns = plan.right.row == 1 && depth >= machine.width;
  if (along_columns && rows <= kMostDotRows) return Stage::dot_rows;
  if (plan.right.column == 1 && rows <= kMostAddRows && columns >= machine.width) return Stage::add_rows;
  return Stage::tiles;
}

void plan_skinny(MatmulPlan& plan, Int rows, Int columns, const Machine& machine) {
  abi::ProductCuts& cuts = plan.cuts;
  // Long runs suit the prefetcher, but the sums or the left operand must stay in the L1 cache.
  const Int run = kL1Bytes / 2 / machine.real_bytes;
  const Int shares = ceil_div(machine.threads, plan.batches * cuts.depth.parts);
  const Int fewest_parts = plan.stage == Stage::add_rows ? ceil_div(columns * rows, run) : ceil_div(columns, run);
  cuts.rows = cut_into(rows, 1);
  cuts.columns = cut_into(columns, round_up(fewest_parts, shares), machine.tile_columns);
  cuts.depth_block = cut_by(cuts.depth.size, run, 16).size;
  cuts.row_block = rows;
  plan.packs_left = is_half(machine.dtype) || plan.left.column != 1 ? 1 : 0;
}

void plan_tiles(MatmulPlan& plan, Int rows, Int columns, const Machine& machine) {
  abi::ProductCuts& cuts = plan.cuts;
  const bool half = is_half(machine.dtype);
  const Int depth_block = cuts.depth_block = cut_by(cuts.depth.size, kDepthBlock, 16).size;
  // An operand is read where it lies if it spans too little to clash with itself in the cache, or is read only once.
  const auto is_compact = [&](Int step) { return std::abs(step) * depth_block * machine.real_bytes <= kL1Bytes; };
  const bool left_serves = plan.left.column == 1 || is_compact(plan.left.column) || columns <= machine.tile_columns;
  const bool right_serves =
      plan.right.column == 1 && plan.right.row != 0 && columns % machine.width == 0 && is_compact(plan.right.row);
  plan.packs_left = half || !left_serves ? 1 : 0;
  plan.packs_right = half || !right_serves ? 1 : 0;
  cuts.row_block = kRowBlock;
  cut_product(cuts,
              {.rows = rows,
               .columns = columns,
               .count = plan.batches * cuts.depth.parts,
               .depth = cuts.depth.size,
               .most_rows = kMostRows,
               .most_columns = std::min<Int>(machine.block_elements / depth_block, 1024),
               .left_cost = plan.packs_left != 0 ? 8 : 3,
               .right_cost = plan.packs_right != 0 ? 8 : 3},
              machine);
}

}  // namespace

HeavySchedule schedule_matmul(const HeavyNode& node, const Machine& machine) {
  const View* left = &node.operands[0];
  const View* right = &node.operands[1];
  const int last = left->shape.rank() - 1;
  const Int depth = left->shape[last];
  Int rows = left->shape[last - 1];
  Int columns = right->shape[last];
  MatmulPlan plan{};
  plan.left = {left->strides[last - 1], left->strides[last]};
  plan.right = {right->strides[last - 1], right->strides[last]};

  std::vector<abi::BatchAxis> axes = batch_axes(*left, *right);
  // Batches that share their right operand are more rows.
  if (!axes.empty() && axes.front().right_stride == 0 &&
      (rows == 1 || axes.front().left_stride == rows * plan.left.row)) {
    if (rows == 1) plan.left.row = axes.front().left_stride;
    rows *= axes.front().size;
    axes.erase(axes.begin());
  }
  if (columns == 1 && rows > 1) {
    plan.transposed = 1;
    std::swap(left, right);
    std::swap(rows, columns);
    plan.right = {std::exchange(plan.left.column, plan.right.row), std::exchange(plan.left.row, 0)};
    for (abi::BatchAxis& axis : axes) std::swap(axis.left_stride, axis.right_stride);
  }
  plan.batch_rank = std::ssize(axes);
  plan.batches = node.result.shape.numel() / (rows * columns);

  abi::ProductCuts& cuts = plan.cuts;
  const Int results = node.result.shape.numel();
  cuts.depth = cut_depth(depth, results);
  plan.stage = stage_for(plan, rows, columns, depth, machine);
  (plan.stage == Stage::tiles ? plan_tiles : plan_skinny)(plan, rows, columns, machine);

  Places scratch;
  if (plan.packs_right != 0) scratch.take(strips_size(cuts.depth_block, cuts.columns.size, machine));
  if (plan.packs_left != 0) plan.left_place = scratch.take(cuts.row_block * abi::padded_stride(cuts.depth_block));
  if (is_half(machine.dtype)) plan.sums_place = scratch.take(cuts.rows.size * abi::padded_stride(cuts.columns.size));

  HeavySchedule schedule;
  const auto add_call = [&](Int tasks, Int multiply_adds) {
    Call call =
        make_call({"matmul", "Matmul"}, {left->address, right->address, node.result.address, workspace_at(0, machine)},
                  tasks, multiply_adds, machine);
    append(call, plan);
    for (const abi::BatchAxis& axis : axes) append(call, axis);
    append_epilogue(call, node.epilogue);
    call.scratch_bytes = scratch.bytes(machine);
    schedule.calls.push_back(std::move(call));
  };
  // Reading an element costs about as much as using it a few times.
  add_call(plan.batches * cuts.depth.parts * cuts.rows.parts * cuts.columns.parts,
           plan.batches * (rows + 4) * round_up(columns, machine.width) * depth);
  if (cuts.depth.parts > 1) {
    plan.stage = Stage::add_partials;
    add_call(plan.batches * rows, 4 * results * cuts.depth.parts);
    // add_row reads whole vectors.
    schedule.workspace_bytes = ((results * cuts.depth.parts) + machine.width) * machine.real_bytes;
  }
  return schedule;
}

}  // namespace jute::jit::heavy
