#include "tests/codegen_templates/heavy.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numeric>
#include <random>

#include "tests/catch.h"

namespace jute::testing {
namespace {

std::vector<int> row_major(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::mt19937& generator() {
  static std::mt19937 seeded(1);  // NOLINT(*-msc32-c,*-msc51-cpp): a failure must repeat.
  return seeded;
}

template <class T>
T& as(char* address) {
  return *reinterpret_cast<T*>(address);
}

double read_element(char* address, Dtype dtype) {
  if (dtype == Dtype::float64) return as<double>(address);
  if (dtype == Dtype::float32) return as<float>(address);
  const std::uint32_t bits = as<std::uint16_t>(address);
  if (dtype == Dtype::bfloat16) return std::bit_cast<float>(bits << 16);
  if ((bits & 0x7C00) == 0x7C00) return std::numeric_limits<double>::quiet_NaN();
  return std::bit_cast<float>((bits >> 15 << 31) | ((bits & 0x7FFF) << 13)) * 0x1p112;
}

/// Cuts what a 16-bit float cannot hold.
void write_element(char* address, Dtype dtype, double value) {
  const auto bits =
      std::bit_cast<std::uint32_t>(static_cast<float>(dtype == Dtype::float16 ? value * 0x1p-112 : value));
  if (dtype == Dtype::float64) as<double>(address) = value;
  if (dtype == Dtype::float32) as<std::uint32_t>(address) = bits;
  if (dtype == Dtype::bfloat16) as<std::uint16_t>(address) = bits >> 16;
  if (dtype == Dtype::float16) as<std::uint16_t>(address) = (bits >> 31 << 15) | ((bits >> 13) & 0x7FFF);
}

/// An epilogue that moves each element that it is shown to a copy, and leaves NaN.
void move_to_copy(const abi::Word* arguments, const abi::Tile& tile, char* /*scratch*/) {
  const Int columns = arguments[2];
  const Int size = arguments[3];
  for (Int row = tile.row_begin; row < tile.row_end; ++row) {
    const Int place = ((row * columns) + tile.column_begin) * size;
    const Int bytes = (tile.column_end - tile.column_begin) * size;
    std::memcpy(std::bit_cast<char*>(arguments[1]) + place, std::bit_cast<char*>(arguments[0]) + place, bytes);
    std::memset(std::bit_cast<char*>(arguments[0]) + place, 0xFF, bytes);
  }
}

/// Full of NaN, aligned, and fenced.
std::unique_ptr<Fenced<char>> poisoned_memory(Int bytes) {
  auto memory = std::make_unique<Fenced<char>>((bytes + 63) / 64 * 64);
  std::memset(memory->begin(), 0xFF, memory->end() - memory->begin());
  return memory;
}

void run_calls(const jit::HeavySchedule& schedule, const jit::CpuTarget& target) {
  const auto workspace = poisoned_memory(schedule.workspace_bytes);
  // Half of the runs have a kept copy of the weight.
  const auto kept = schedule.packing && generator()() % 2 == 0 ? poisoned_memory(schedule.packing->bytes) : nullptr;
  const bool packs_as_it_goes =
      !kept && schedule.packing && schedule.packing->workspace.base == jit::Argument::Base::none;
  char* const packed = packs_as_it_goes ? nullptr : (kept ? kept : workspace)->begin();
  for (const jit::Call& call : std::span(schedule.calls).subspan(packs_as_it_goes ? 1 : 0)) {
    std::vector<abi::Word> words;
    for (const jit::Argument& argument : call.arguments) {
      words.push_back(argument.constant);
      if (argument.base == jit::Argument::Base::packed) words.back() += std::bit_cast<Int>(packed);
      if (argument.base == jit::Argument::Base::workspace) words.back() += std::bit_cast<Int>(workspace->begin());
      if (argument.base == jit::Argument::Base::kernel) words.back() += std::bit_cast<Int>(&move_to_copy);
    }
    const abi::Kernel kernel = load_kernels(std::array{jit::KernelSource{call.source}}, target).front();
    const auto scratch = poisoned_memory(call.scratch_bytes);
    for (Int part = call.grid.row_parts() - 1; part >= 0; --part) {
      const Int begin = part * call.grid.tile_rows;
      kernel(words.data(), {begin, std::min(begin + call.grid.tile_rows, call.grid.rows), 0, 1, part, 0},
             scratch->begin());
    }
  }
}

}  // namespace

Array::Array(Dtype dtype, const Shape& shape) : Array(dtype, shape, row_major(shape.rank())) {}

Array::Array(Dtype dtype, const Shape& shape, const std::vector<int>& order, Int gap) : dtype_(dtype) {
  view_.shape = shape;
  for (int axis = 0; axis < shape.rank(); ++axis) view_.strides.push_back(0);
  Int stride = 1;
  Int last = 0;
  for (const int axis : std::vector(order.rbegin(), order.rend())) {
    if (shape[axis] > 1) view_.strides[axis] = stride;
    last += (shape[axis] - 1) * stride;
    stride *= shape[axis] + gap;
  }
  memory_ = std::make_shared<Fenced<char>>((last + 1) * size_of(dtype));
  origin_ = memory_->begin();
  std::memset(origin_, 0xFF, memory_->end() - origin_);
  view_.address.constant = std::bit_cast<Int>(origin_);
}

Array& Array::randomize() {
  std::vector<double> numbers(shape().numel());
  for (double& number : numbers) number = (static_cast<double>(generator()() % 17) / 8) - 1;
  assign(numbers);
  return *this;
}

Array& Array::randomize_finely() {
  std::vector<double> numbers(shape().numel());
  for (double& number : numbers) number = (static_cast<double>(generator()()) * 0x1p-31) - 1;
  assign(numbers);
  return *this;
}

Array& Array::flip(int axis) {
  origin_ += (shape()[axis] - 1) * view_.strides[axis] * size_of(dtype_);
  view_.strides[axis] *= -1;
  view_.address.constant = std::bit_cast<Int>(origin_);
  return *this;
}

char* Array::element(Int position) const {
  const Int* const sizes = shape().data();
  const Int* const strides = view_.strides.data();
  Int offset = 0;
  for (int axis = shape().rank() - 1; axis >= 0; --axis) {
    offset += position % sizes[axis] * strides[axis];
    position /= sizes[axis];
  }
  return origin_ + (offset * size_of(dtype_));
}

std::vector<double> Array::values() const {
  std::vector<double> numbers(shape().numel());
  for (Int i = 0; double& number : numbers) number = read_element(element(i++), dtype_);
  return numbers;
}

void Array::assign(const std::vector<double>& values) {
  for (Int i = 0; const double value : values) write_element(element(i++), dtype_, value);
}

std::vector<double> run_heavy(const Operation& operation, const std::vector<Array>& operands, const Array& result,
                              const jit::CpuTarget& target, int threads) {
  jit::HeavyNode node{operation, result.dtype(), {}, result.view(), std::nullopt};
  for (const Array& operand : operands) node.operands.push_back(operand.view());
  const Array copy(result.dtype(), result.shape());
  if (info_of(operation.kind).takes_epilogue) {
    node.epilogue = {{result.view().address, copy.view().address, {result.shape().back()}, {size_of(result.dtype())}}};
  }
  run_calls(schedule_heavy(node, target, threads), target);
  return (node.epilogue ? copy : result).values();
}

double relative_error(const std::vector<double>& got, const std::vector<double>& expected) {
  REQUIRE(got.size() == expected.size());
  double error = 0;
  double scale = 1;
  for (std::size_t i = 0; i < got.size(); ++i) {
    if (std::isnan(got[i])) return std::numeric_limits<double>::infinity();
    if (std::isfinite(expected[i])) scale = std::max(scale, std::abs(expected[i]));
    if (got[i] != expected[i]) error = std::max(error, std::abs(got[i] - expected[i]));
  }
  return error / scale;
}

double tolerance_of(Dtype dtype) {
  if (is_half(dtype)) return dtype == Dtype::float16 ? 0x1p-11 : 0x1p-8;
  return dtype == Dtype::float32 ? 1e-5 : 1e-13;
}

std::vector<jit::CpuTarget> targets_for(Dtype dtype) {
  const jit::CpuTarget own = jit::host_target(jit::host_isa());
  if (dtype == Dtype::bfloat16 && own.has_bfloat16_dots) return {own, jit::target_for(own.isa)};
  if (dtype != Dtype::float32) return {own};
  std::vector<jit::CpuTarget> targets = runnable_targets();
  // With 16 registers, 8 lanes have other tiles.
  if (jit::host_isa() == jit::Isa::x86_64_v4) targets.front() = jit::target_for(jit::Isa::x86_64_v3);
  return targets;
}

}  // namespace jute::testing
