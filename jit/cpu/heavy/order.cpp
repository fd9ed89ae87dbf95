/// The schedules of scan and sort.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "codegen_templates/cpu/heavy/order/order_params.h"
#include "jit/cpu/heavy/schedule.h"

namespace jute::jit::heavy {
namespace {

/// A shorter part of a row does not repay a second Call.
constexpr Int kShortestPart = 1 << 14;

std::string integer_type(bool is_signed, int bytes) { return fmt::format("{}{}", is_signed ? 'i' : 'u', 8 * bytes); }

Argument workspace_byte(Int offset) { return {.constant = offset, .base = Argument::Base::workspace}; }

/// Returns a Call of the class `type` in `file`, which takes `work` vector instructions in all.
template <class Words>
Call order_call(std::string_view file, std::string_view type, std::initializer_list<Argument> addresses,
                const Words& params, Int tasks, Int work) {
  constexpr Int kLeastTileWork = 8192;
  Call call{.source = fmt::format(R"(#include "codegen_templates/cpu/heavy/order/{}.h"
using namespace jute::kernel;

using Node = {};

extern "C" void kernel(const Word* arguments, const Tile& tile, char* scratch) {{
  const Node node = *reinterpret_cast<const Node*>(arguments);
  for (Int task = tile.row_begin; task < tile.row_end; ++task) node.run(task, scratch);
}}
)",
                                  file, type),
            .arguments = addresses,
            .grid = {.rows = tasks, .tile_rows = ceil_div(kLeastTileWork, ceil_div(work, tasks))},
            .work = work};
  append(call, params);
  return call;
}

std::string_view combination(Combine combine) {
  switch (combine) {
    case Combine::add: return "a + b";
    case Combine::multiply: return "a * b";
    case Combine::maximum: return "maximum(a, b)";
    case Combine::minimum: return "minimum(a, b)";
    case Combine::bitwise_and: return "a & b";
    case Combine::bitwise_or: return "a | b";
    default: return "a ^ b";
  }
}

HeavySchedule schedule_partition(const HeavyNode& node, const Machine& machine) {
  const View& keys = node.operands[0];
  const Int rows = keys.shape[0], length = keys.shape[1];
  const Int parts = std::clamp<Int>(length / kShortestPart, 1, ceil_div(4 * machine.threads, rows));
  abi::PartitionParams params{.finds_tallies = 0,
                              .row_stride = keys.strides[0],
                              .count = node.result.shape[1],
                              .descending = node.operation.combine == Combine::maximum ? 1 : 0,
                              .length = cut_into(length, parts, 64)};
  const Int tasks = rows * params.length.parts;
  HeavySchedule schedule{.calls = {}, .workspace_bytes = tasks * Int{sizeof(Int)}};
  for (const Int finds_tallies : {1, 0}) {
    params.finds_tallies = finds_tallies;
    const Int work = rows * (ceil_div(length, 8) + (finds_tallies != 0 ? 0 : params.count));
    schedule.calls.push_back(
        order_call("sort", "Partition", {keys.address, node.result.address, workspace_byte(0)}, params, tasks, work));
  }
  return schedule;
}

}  // namespace

HeavySchedule schedule_scan(const HeavyNode& node, const Machine& machine) {
  constexpr Int kMostColumns = 1024, kLeastColumns = 16, kMostParts = 64, kWidestBytes = 8;
  constexpr Int kLongestShortRow = 256, kRunElements = 64;
  const Shape& shape = node.result.shape;
  const Int outer = shape[0], length = shape[1], inner = shape[2];
  const Combine combine = node.operation.combine;

  // The cut of the length orders the sums, so it depends on the shape alone.
  const bool is_narrow = outer * ceil_div(inner, kLeastColumns) < kMostParts;
  const Int parts = is_narrow ? std::min({length * inner / (2 * kShortestPart), length / 64, kMostParts}) : 1;
  // Columns are summed in the same order either way.
  const bool has_few_columns = inner < kLeastColumns && outer >= abi::kScanRuns && length * inner <= 4 * kMostColumns;
  const bool is_short = inner == 1 ? length <= kLongestShortRow : has_few_columns;
  const Int rows = is_short ? abi::kScanRuns * ceil_div(kRunElements, length * inner) : 1;
  abi::ScanParams params{0,
                         {outer, rows, ceil_div(outer, rows)},
                         cut_into(length, parts < 4 ? 1 : parts, 16),
                         {},
                         identity_of(combine, node.dtype)};
  const Int shares = ceil_div(machine.threads, params.outer.parts * params.length.parts);
  params.inner = cut_into(inner, is_short ? 1 : round_up(ceil_div(inner, kMostColumns), shares), kLeastColumns);

  const int bytes = size_of(node.dtype);
  const std::string stored =
      is_float(node.dtype) ? fmt::format("f{}", 8 * bytes) : integer_type(is_signed(node.dtype), bytes);
  // In float32, a long running sum would stop growing.
  const bool widens = is_float(node.dtype) && (combine == Combine::add || combine == Combine::multiply);
  const std::string type = fmt::format("Scan<{}, {}, [](auto a, auto b) JUTE_LAMBDA {{ return {}; }}>", stored,
                                       widens ? "f64" : stored, combination(combine));

  HeavySchedule schedule;
  const auto add_call = [&](Int finds_totals) {
    params.finds_totals = finds_totals;
    Call call = order_call("scan", type, {node.operands[0].address, node.result.address, workspace_byte(0)}, params,
                           params.outer.parts * params.length.parts * params.inner.parts, shape.numel());
    call.scratch_bytes = (is_short ? rows * length * inner : params.inner.size) * kWidestBytes;
    schedule.calls.push_back(std::move(call));
  };
  if (params.length.parts > 1) {
    add_call(1);
    schedule.workspace_bytes = outer * params.length.parts * inner * kWidestBytes;
  }
  add_call(0);
  return schedule;
}

HeavySchedule schedule_sort(const HeavyNode& node, const Machine& machine) {
  if (node.dtype == Dtype::boolean) return schedule_partition(node, machine);
  const View& keys = node.operands[0];
  const Int rows = keys.shape[0], length = keys.shape[1], count = node.result.shape[1];
  const int bytes = size_of(node.dtype), rank_bytes = std::max(bytes, 4);
  const Int entry_bytes = rank_bytes + 4;
  const std::string type =
      fmt::format("Sort<{}, {}, {:#x}>", integer_type(is_signed(node.dtype), bytes), integer_type(false, rank_bytes),
                  is_float(node.dtype) ? identity_of(Combine::minimum, node.dtype) : 0);

  // A stable sort has only one answer, so its cuts may depend on the number of threads.
  abi::SortParams params{};
  params.row_stride = keys.strides[0];
  params.count = count;
  params.descending = node.operation.combine == Combine::maximum ? 1 : 0;
  params.length = cut_into(length, std::clamp<Int>(length / kShortestPart, 1, ceil_div(machine.threads, rows)), 16);
  params.capacity = std::min(params.length.size, std::max<Int>(3 * count, 24));
  params.is_last = params.length.parts == 1 ? 1 : 0;

  // Padded to pairs, merged runs take at most twice the memory of the first runs.
  const Int runs_bytes =
      round_up(2 * rows * params.length.parts * std::min(params.length.size, count) * entry_bytes, 64);
  Int read = runs_bytes, written = 0;
  HeavySchedule schedule{.calls = {}, .workspace_bytes = std::min<Int>(params.length.parts - 1, 2) * runs_bytes};
  const auto add_call = [&](Int tasks, Int work) {
    schedule.calls.push_back(
        order_call("sort", type, {keys.address, node.result.address, workspace_byte(read), workspace_byte(written)},
                   params, tasks, work));
    std::swap(read, written);
  };
  add_call(rows * params.length.parts, rows * (length + (32 * std::min(params.capacity, length))));
  schedule.calls[0].scratch_bytes = 2 * (params.capacity + 16) * entry_bytes;

  params.run_length = params.length.size;
  for (params.runs = params.length.parts; params.runs > 1;
       params.runs = ceil_div(params.runs, 2), params.run_length *= 2) {
    const Int pairs = rows * ceil_div(params.runs, 2);
    params.pieces = cut_by(std::min(2 * params.run_length, count), kShortestPart);
    params.is_last = params.runs == 2 ? 1 : 0;
    add_call(pairs * params.pieces.parts, 8 * pairs * params.pieces.extent);
  }
  return schedule;
}

}  // namespace jute::jit::heavy
