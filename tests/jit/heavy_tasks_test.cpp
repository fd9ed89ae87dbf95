// Whether the CPU's heavy schedules would keep many threads busy. Nothing is compiled or run.
#include "jit/cpu/heavy/heavy.h"
#include "jit/ir/sizes.h"
#include "tests/catch.h"

namespace jute::testing {
namespace {

constexpr int kThreads = 64;

jit::View dense(const Shape& shape) {
  jit::View view{.address = {}, .shape = shape, .strides = {}};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    view.strides.push_back(shape[axis] == 1 ? 0 : shape.product(axis + 1, shape.rank()));
  }
  return view;
}

jit::View transposed(std::int64_t rows, std::int64_t columns) { return {{}, {rows, columns}, {1, rows}}; }

/// Checks that the threads are busy for most of the time. Each Call takes as long as its busiest thread, so a serial
/// step counts with all its work.
void check_threads_are_busy(const Operation& operation, const std::vector<jit::View>& operands, const Shape& result) {
  for (const jit::Isa isa : {jit::Isa::x86_64_v3, jit::Isa::x86_64_v4}) {
    const jit::HeavyNode node{operation, Dtype::float32, operands, dense(result), std::nullopt};
    const jit::HeavySchedule schedule = schedule_heavy(node, jit::target_for(isa), kThreads);
    const bool packs_as_it_goes = schedule.packing && schedule.packing->workspace.base == jit::Argument::Base::none;
    std::int64_t work = 0;
    std::int64_t time = 0;
    std::vector<std::int64_t> tasks;
    for (const jit::Call& call : std::span(schedule.calls).subspan(packs_as_it_goes ? 1 : 0)) {
      const jit::Grid& grid = call.grid;
      work += call.work;
      time += call.work / grid.rows * grid.tile_rows * ceil_div(grid.tiles(), kThreads);
      tasks.push_back(grid.tiles());
    }
    const double busy = static_cast<double>(work) / static_cast<double>(time * kThreads);
    CAPTURE(name_of(isa), info_of(operation.kind).name, to_string(operands[0].shape), to_string(result), tasks);
    CHECK(busy >= 0.7);
  }
}

TEST_CASE("a large matmul keeps 64 threads busy", "[matmul]") {
  const std::vector<std::array<std::int64_t, 3>> sizes{
      {1024, 1024, 1024}, {2048, 2048, 2048}, {1000, 777, 1111}, {128, 4096, 4096}, {100'000, 64, 64},
      {64, 100'000, 64},  {256, 8192, 256},   {768, 8192, 3072}, {50'000, 512, 10}, {4096, 4096, 1},
      {1, 4096, 4096},    {1, 8192, 2048},    {4, 4096, 11008},  {16, 4096, 1024},  {1, 1 << 24, 1}};
  for (const auto [rows, depth, columns] : sizes) {
    const Operation matmul{.kind = Kind::matmul};
    check_threads_are_busy(matmul, {dense({rows, depth}), dense({depth, columns})}, {rows, columns});
    check_threads_are_busy(matmul, {dense({rows, depth}), transposed(depth, columns)}, {rows, columns});
    check_threads_are_busy(matmul, {transposed(rows, depth), dense({depth, columns})}, {rows, columns});
  }
  for (const auto [batch, side] : {std::array<std::int64_t, 2>{100'000, 8}, {4096, 33}, {96, 128}, {12, 512}}) {
    const Shape shape{batch, side, side};
    check_threads_are_busy({.kind = Kind::matmul}, {dense(shape), dense(shape)}, shape);
  }
}

TEST_CASE("a large convolution and its gradients keep 64 threads busy", "[convolution]") {
  struct Layer {
    std::int64_t images, side, inputs, outputs, window, stride = 1, groups = 1;
  };
  const std::vector<Layer> layers{{32, 224, 3, 64, 7, 2},
                                  {32, 56, 64, 64, 3},
                                  {32, 56, 64, 128, 3, 2},
                                  {32, 28, 128, 128, 3},
                                  {32, 14, 256, 256, 3},
                                  {32, 7, 512, 512, 3},
                                  {1, 14, 512, 512, 3},
                                  {1, 128, 64, 64, 3},
                                  {32, 56, 64, 256, 1},
                                  {32, 14, 512, 1024, 1, 2},
                                  {32, 38, 50, 70, 3},
                                  {32, 28, 256, 256, 3, 1, 16},
                                  {32, 56, 144, 144, 3, 1, 144},
                                  {32, 7, 768, 768, 7, 1, 768},
                                  {512, 28, 1, 6, 5},
                                  {8, 256, 64, 3, 3},
                                  {32, 28, 96, 256, 5}};
  for (const auto [images, side, inputs, outputs, window, stride, groups] : layers) {
    const auto geometry = std::make_shared<Detail>(
        Convolution{.stride = {stride, stride}, .padding = {window / 2, window / 2}, .groups = groups});
    const Shape image{images, side, side, inputs};
    const Shape weight{window, window, inputs / groups, outputs};
    const Shape output{images, side / stride, side / stride, outputs};
    const auto check = [&](Kind kind, const Shape& first, const Shape& second, const Shape& result) {
      check_threads_are_busy({.kind = kind, .detail = geometry}, {dense(first), dense(second)}, result);
    };
    check(Kind::convolution, image, weight, output);
    check(Kind::convolution_image_gradient, output, weight, image);
    check(Kind::convolution_weight_gradient, image, output, weight);
  }
}

TEST_CASE("a large attention and its gradient keep 64 threads busy", "[attention]") {
  const bool causal = GENERATE(false, true);
  const auto detail = std::make_shared<Detail>(Attention{.scale = 1, .causal = causal});
  for (const Shape& shape : {Shape{16, 12, 512, 64}, {1, 12, 1024, 64}, {1, 1, 4096, 128}, {6, 12, 197, 64}}) {
    const jit::View head = dense(shape);
    const jit::View statistics = dense({shape[0], shape[1], shape[2], 2});
    check_threads_are_busy({.kind = Kind::attention, .detail = detail}, {head, head, head}, shape);
    check_threads_are_busy({.kind = Kind::attention_gradient, .detail = detail},
                           {head, head, head, head, statistics, head}, shape);
  }
}

}  // namespace
}  // namespace jute::testing
