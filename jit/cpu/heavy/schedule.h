/// What the CPU's heavy schedules share: a model of the machine, ways to cut work into tasks, and building Calls.
#pragma once

#include <array>
#include <bit>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "codegen_templates/cpu/heavy/sizes.h"
#include "jit/cpu/heavy/heavy.h"
#include "jit/ir/sizes.h"

namespace jute::jit::heavy {

using abi::Cut;
using abi::Int;
using abi::kDepthBlock;

constexpr Int kL1Bytes = Int{32} * 1024;

constexpr Int kRowBlock = 8 * abi::kTileRows;

/// The target and the dtype, as a schedule sees them. Sizes count accumulators, the numbers that the kernel sums in.
struct Machine {
  Machine(Dtype dtype, const CpuTarget& target, int threads);

  Dtype dtype;
  Int threads;
  Int accumulator_bytes;
  /// The lanes of a vector.
  Int width;
  Int tile_columns;
  /// The most that a block which is read many times may hold: about half of the L2 cache.
  Int block_elements;
  bool has_byte_dots;
  /// Whether tiles can take two steps of the depth at a time.
  bool has_paired_steps;
};

/// Cuts `extent` into about `parts` equal parts, each a multiple of `multiple`.
Cut cut_into(Int extent, Int parts, Int multiple = 1);

/// Cuts `extent` into the fewest equal parts of at most about `size`.
Cut cut_by(Int extent, Int size, Int multiple = 1);

/// Cuts the depth of a product that has too few `results` to keep threads busy. The cut orders the sum, so it ignores
/// the number of threads.
Cut cut_depth(Int depth, Int results);

/// One of several products of the same size, for which cut_product finds tasks.
struct ProductWork {
  Int rows, columns;
  /// How many such products there are.
  Int count;
  Int depth;
  /// The largest task allowed.
  Int most_rows, most_columns;
  /// What a task pays to fetch an element of each operand, in multiply-adds.
  Int left_cost, right_cost;
};

/// Sets the rows and columns of `cuts`, so that the slowest thread finishes soonest.
void cut_product(abi::ProductCuts& cuts, const ProductWork& work, const Machine& machine);

/// Lays out the arrays of a scratch or a workspace one after the other, each aligned to a cache line.
class ScratchLayout {
 public:
  /// Reserves an array, and returns its offset in elements.
  Int take(Int elements) {
    const Int offset = size_;
    size_ += round_up(elements, 16);
    return offset;
  }
  Int bytes(const Machine& machine) const { return size_ * machine.accumulator_bytes; }

 private:
  Int size_ = 0;
};

/// Returns how many elements pack_strips writes to.
inline Int strips_size(Int depth, Int columns, const Machine& machine) {
  return (depth + 1) * round_up(columns, machine.tile_columns);
}

inline Argument workspace_at(Int offset, const Machine& machine) {
  return {.constant = offset * machine.accumulator_bytes, .base = Argument::Base::workspace};
}

/// Names a class template in codegen_templates/cpu/heavy/, whose data members are the kernel's argument words.
struct Template {
  std::string_view file, name;
  /// The template arguments after the stored type, with their leading comma.
  std::string variant = {};
};

/// Returns a Call whose params and epilogue are still to be appended. Small neighbouring tasks share a tile.
Call make_call(const Template& kernel, std::initializer_list<Argument> addresses, Int tasks, Int multiply_adds,
               const Machine& machine);

/// Appends a struct to the Call's arguments. Its size must be a whole number of words.
template <class Words>
void append(Call& call, const Words& words) {
  for (const Int word : std::bit_cast<std::array<Int, sizeof(Words) / sizeof(Int)>>(words)) {
    call.arguments.push_back({.constant = word});
  }
}

void append_epilogue(Call& call, const std::optional<Epilogue>& epilogue);

HeavySchedule schedule_matmul(const HeavyNode& node, const Machine& machine);
HeavySchedule schedule_narrow_matmul(const HeavyNode& node, const Machine& machine);
HeavySchedule schedule_attention(const HeavyNode& node, const Machine& machine);
HeavySchedule schedule_scan(const HeavyNode& node, const Machine& machine);
HeavySchedule schedule_sort(const HeavyNode& node, const Machine& machine);

}  // namespace jute::jit::heavy
