#include "jit/cuda/heavy/step_builder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <memory>

#include "jit/ir/error.h"

namespace jute::jit::cuda_heavy {

Divisor divisor(Int size) {
  using Wide = unsigned __int128;
  const auto positive = static_cast<std::uint64_t>(std::max<Int>(size, 1));
  const int shift = static_cast<int>(std::bit_width(positive - 1));
  return {size, static_cast<Int>(((((Wide{1} << shift) - positive) << 64) / positive) + 1), shift};
}

Cut cut_by(Int extent, Int size) { return {extent, size, divisor(std::max<Int>(ceil_div(extent, size), 1))}; }

Cut cut_into(Int extent, Int parts, Int multiple) {
  return cut_by(extent, round_up(std::max<Int>(ceil_div(extent, parts), 1), multiple));
}

std::string element_type(Dtype dtype) {
  return std::string(info_of(dtype == Dtype::boolean ? Dtype::uint8 : dtype).element);
}

Argument advanced(Argument address, Int elements, Dtype dtype) {
  address.constant += elements * size_of(dtype);
  return address;
}

View dense_view(Argument address, const Shape& shape) {
  View view{std::move(address), shape, {}};
  for (int axis = 0; axis < shape.rank(); ++axis) view.strides.push_back(shape[axis] == 1 ? 0 : shape.stride(axis));
  return view;
}

bool is_dense(const View& view) { return view.strides == dense_view({}, view.shape).strides; }

StepBuilder::StepBuilder(Dtype dtype, const CudaTarget& target, bool use_tensorcore)
    : dtype_(dtype), target_(target), allows_tf32_(use_tensorcore) {
  step_.in_sequence = true;
}

Argument StepBuilder::take_workspace(Int bytes) {
  const Argument address{.constant = step_.workspace_bytes, .base = Argument::Base::workspace};
  step_.workspace_bytes += round_up(bytes, 256);
  return address;
}

void StepBuilder::add_call(const Template& kernel, std::initializer_list<Argument> addresses,
                           std::span<const Int> params, Int blocks, Int shared_bytes) {
  ensure(blocks > 0, "a heavy kernel has work");
  if (blocks > INT32_MAX) {
    throw ValueError(fmt::format("the {} kernel is too large for CUDA: it needs {} blocks, and the most is 2^31 - 1",
                                 kernel.file, blocks));
  }
  Call& call = step_.calls.emplace_back();
  call.source = fmt::format(R"(#include "codegen_templates/cuda/heavy/{}.cuh"
using namespace jute::kernel;

using Node = heavy::{};
static_assert(sizeof(Node) == {} * sizeof(Word));

extern "C" __global__ void __launch_bounds__({}{}) kernel(const __grid_constant__ Node node) {{ node.run(); }}
)",
                            kernel.file, kernel.type, addresses.size() + params.size(), kThreads,
                            kernel.needs_all_registers ? ", 1" : "");
  call.template_cost = kHeavyTemplateCost;
  call.arguments.reserve(addresses.size() + params.size());
  call.arguments.assign(addresses);
  for (const Int word : params) call.arguments.push_back({.constant = word});
  call.block_grid = {.blocks = {blocks, 1, 1}, .threads = {kThreads, 1, 1}, .shared_bytes = shared_bytes};
}

void StepBuilder::copy(const View& source, const Argument& result) {
  CopyParams params{.count = source.shape.numel(), .rank = 0, .axes = {}};
  static_assert(sizeof params.axes == kMaxRank * sizeof(CopyParams::Axis));
  for (int axis = source.shape.rank() - 1; axis >= 0; --axis) {
    if (source.shape[axis] != 1) params.axes[params.rank++] = {divisor(source.shape[axis]), source.strides[axis]};
  }
  launch({"copy", fmt::format("Copy<u{}>", 8 * size_of(dtype_))}, {source.address, result}, params,
         blocks_for(params.count));
}

View StepBuilder::dense(const View& view) {
  if (is_dense(view)) return view;
  const Argument address = take_workspace(view.shape.numel() * size_of(dtype_));
  copy(view, address);
  return dense_view(address, view.shape);
}

View StepBuilder::packed(const View& weight) {
  if (is_dense(weight)) return weight;
  ensure(calls() == 0, "a weight is packed first");
  const Int bytes = weight.shape.numel() * size_of(dtype_);
  step_.packing = {weight.address, take_workspace(bytes), bytes};
  const Argument address{.base = Argument::Base::packed};
  copy(weight, address);
  return dense_view(address, weight.shape);
}

void StepBuilder::offer(const decltype(LibraryProblem::work)& work, std::vector<Argument> arguments,
                        std::size_t first_call) {
  step_.libraries.push_back({std::make_shared<const LibraryProblem>(LibraryProblem{dtype_, allows_tf32_, work}),
                             std::move(arguments), first_call, calls()});
}

void StepBuilder::follow_library(std::size_t first_call) {
  std::vector<Call>& calls = step_.calls;
  const auto first = calls.begin() + static_cast<std::ptrdiff_t>(first_call);
  std::move(first, calls.end(), std::back_inserter(step_.libraries.back().then));
  calls.erase(first, calls.end());
}

}  // namespace jute::jit::cuda_heavy
