/// The schedules of scan and sort.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "jit/cuda/heavy/step_builder.h"

namespace jute::jit::cuda_heavy {
namespace {

std::string_view combination(Combine combine) {
  switch (combine) {
    case Combine::add: return "Add";
    case Combine::multiply: return "Multiply";
    case Combine::maximum: return "Maximum";
    case Combine::minimum: return "Minimum";
    case Combine::bitwise_and: return "BitwiseAnd";
    case Combine::bitwise_or: return "BitwiseOr";
    default: return "BitwiseXor";
  }
}

/// Whether a warp scans each row. A single thread takes a row that is short, or whose elements are not neighbours.
bool takes_a_warp(Int length, Int inner) { return inner == 1 && length > 16; }

/// Cuts few long rows so that they fill the device, but into no more parts than one warp or thread can add up quickly.
Cut cut_length(Int outer, Int length, Int inner) {
  constexpr Int kEnoughThreads = kEnoughBlocks * kThreads, kShortestWarpPart = 2048, kShortestThreadPart = 64;
  if (takes_a_warp(length, inner)) {
    const Int parts = std::min(2 * kEnoughThreads / (outer * kWarpThreads), length / kShortestWarpPart);
    return cut_into(length, parts < 3 ? 1 : parts, 4 * kWarpThreads);
  }
  const Int parts = std::min({kEnoughThreads / (outer * inner), length / kShortestThreadPart,
                              static_cast<Int>(std::sqrt(static_cast<double>(length)))});
  return cut_into(length, parts < 3 ? 1 : parts);
}

/// Adds the Calls of a scan. `source` may equal `result`.
void launch_scan(const Argument& source, const Argument& result, const Shape& shape, Dtype dtype, Combine combine,
                 StepBuilder& builder) {
  const Int outer = shape[0], inner = shape[2];
  // In float32, a long running sum would stop growing.
  const Dtype wide =
      is_float(dtype) && (combine == Combine::add || combine == Combine::multiply) ? Dtype::float64 : dtype;
  const Template kernel{"scan",
                        fmt::format("Scan<{}, {}, {}>", element_type(dtype), element_type(wide), combination(combine))};
  const Cut length = cut_length(outer, shape[1], inner);
  const Int parts = length.parts.size;
  const Argument totals = parts > 1 ? builder.take_workspace(outer * parts * inner * size_of(wide)) : Argument{};
  const auto add = [&](const Cut& cut, Int finds_totals, Int scans_totals) {
    const bool by_warps = takes_a_warp(cut.extent, inner);
    const ScanParams params{finds_totals, scans_totals,   by_warps ? 1 : 0,           outer,
                            cut,          divisor(inner), identity_of(combine, dtype)};
    builder.launch(kernel, {source, result, totals}, params,
                   blocks_for(outer * cut.parts.size * (by_warps ? kWarpThreads : inner)));
  };
  if (parts > 1) {
    add(length, 1, 0);
    add(cut_into(parts, 1), 0, 1);
  }
  add(length, 0, 0);
}

void schedule_partition(const HeavyNode& node, StepBuilder& builder) {
  constexpr Int kPart = 512;
  const View& keys = node.operands[0];
  PartitionParams params{.finds_tallies = 1,
                         .rows = keys.shape[0],
                         .row_stride = keys.strides[0],
                         .count = node.result.shape[1],
                         .descending = node.operation.combine == Combine::maximum ? 1 : 0,
                         .length = cut_by(keys.shape[1], kPart)};
  const Shape all_parts{params.rows, params.length.parts.size, 1};
  const Argument tallies = builder.take_workspace(all_parts.numel() * size_of(Dtype::int32));
  const auto add = [&] {
    builder.launch({"sort", "Partition"}, {keys.address, node.result.address, tallies}, params,
                   blocks_for(all_parts.numel() * kWarpThreads));
  };
  add();
  launch_scan(tallies, tallies, all_parts, Dtype::int32, Combine::add, builder);
  params.finds_tallies = 0;
  add();
}

/// Returns log2 of `size`, rounded up.
Int bits_for(Int size) { return std::bit_width(static_cast<std::uint64_t>(size - 1)); }

}  // namespace

void schedule_scan(const HeavyNode& node, StepBuilder& builder) {
  launch_scan(node.operands[0].address, node.result.address, node.result.shape, node.dtype, node.operation.combine,
              builder);
}

void schedule_sort(const HeavyNode& node, StepBuilder& builder) {
  if (node.dtype == Dtype::boolean) return schedule_partition(node, builder);
  const View& keys = node.operands[0];
  const int bytes = size_of(node.dtype);
  const Int entry_bytes = bytes == 8 ? 16 : 8;
  const Template kernel{"sort", fmt::format("Sort<{}{}, {:#x}>", is_signed(node.dtype) ? 'i' : 'u', 8 * bytes,
                                            is_float(node.dtype) ? identity_of(Combine::minimum, node.dtype) : 0)};
  SortParams params{};
  params.rows = keys.shape[0];
  params.row_stride = keys.strides[0];
  params.count = node.result.shape[1];
  params.descending = node.operation.combine == Combine::maximum ? 1 : 0;
  params.part_bits = bits_for(std::min<Int>(keys.shape[1], kSortedByBlock));
  params.kept_bits = bits_for(params.count);
  params.length = cut_by(keys.shape[1], Int{1} << params.part_bits);
  const Int parts = params.length.parts.size;
  params.is_last = parts == 1 ? 1 : 0;

  // Padded to pairs, merged runs take at most twice the memory of the first runs.
  const Int runs_bytes = 2 * params.rows * parts * std::min(params.length.size, params.count) * entry_bytes;
  Argument written = parts > 1 ? builder.take_workspace(runs_bytes) : Argument{};
  Argument read = parts > 2 ? builder.take_workspace(runs_bytes) : Argument{};
  const auto add = [&](Int blocks, Int shared_bytes) {
    builder.launch(kernel, {keys.address, node.result.address, read, written}, params, blocks, shared_bytes);
    std::swap(read, written);
  };
  add(ceil_div(params.rows * parts * params.length.size, kSortedByBlock), kSortedByBlock * entry_bytes);

  params.run_length = params.length.size;
  for (params.runs = parts; params.runs > 1; params.runs = params.pairs.size, params.run_length *= 2) {
    params.pairs = divisor(ceil_div(params.runs, 2));
    params.pieces = cut_by(std::min(2 * params.run_length, params.count), kMergedByThread);
    params.is_last = params.runs == 2 ? 1 : 0;
    add(blocks_for(params.rows * params.pairs.size * params.pieces.parts.size), 0);
  }
}

}  // namespace jute::jit::cuda_heavy
