#include <algorithm>
#include <numeric>

#include "tests/catch.h"
#include "tests/codegen_templates/heavy.h"

namespace jute::testing {
namespace {

struct Case {
  /// [N, spatial..., C] and [kernel..., C / groups, O].
  Shape image, weight;
  Convolution convolution;
  /// In units of tolerance_of. Winograd's method rounds more.
  double tolerance = 1;

  int rank() const { return image.rank() - 2; }

  Shape output() const {
    Shape shape = image;
    for (int i = 0; i < rank(); ++i) {
      const Int span = (convolution.dilation[i] * (weight[i] - 1)) + 1;
      shape[i + 1] = ((image[i + 1] + (2 * convolution.padding[i]) - span) / convolution.stride[i]) + 1;
    }
    shape.back() = weight.back();
    return shape;
  }

  /// The image's pixel that `tap` of the output's `pixel` reads, or -1.
  Int pixel_read(const Shape& output, Int pixel, Int tap) const {
    Int read = 0;
    Int scale = 1;
    for (int i = rank() - 1; i >= 0; --i) {
      const Int place = (pixel % output[i + 1] * convolution.stride[i]) - convolution.padding[i] +
                        (tap % weight[i] * convolution.dilation[i]);
      if (place < 0 || place >= image[i + 1]) return -1;
      read += place * scale;
      scale *= image[i + 1];
      pixel /= output[i + 1];
      tap /= weight[i];
    }
    return read + (pixel * scale);
  }

  /// Three ways that weights lie: as users keep them, as the node has them, and with nothing to merge.
  Array weights(Dtype dtype, int layout) const {
    std::vector<int> order(weight.rank());
    std::iota(order.begin(), order.end(), 0);
    if (layout != 1) {
      order.resize(rank());
      order.insert(order.begin(), {rank() + 1, rank()});
    }
    return {dtype, weight, order, layout == 2 ? 1 : 0};
  }

  Operation operation(Kind kind) const { return {.kind = kind, .detail = std::make_shared<Detail>(convolution)}; }
};

struct Results {
  std::vector<double> output, image_gradient, weight_gradient;
};

Results by_definition(const Case& c, const Array& image, const Array& weight, const Array& upstream) {
  const std::vector<double> xs = image.values();
  const std::vector<double> ws = weight.values();
  const std::vector<double> us = upstream.values();
  Results results{std::vector<double>(us.size()), std::vector<double>(xs.size()), std::vector<double>(ws.size())};
  const Int inputs = c.image.back();
  const Int outputs = c.weight.back();
  const Int channels = inputs / c.convolution.groups;
  const Int columns = outputs / c.convolution.groups;
  for (Int pixel = 0; pixel < std::ssize(us) / outputs; ++pixel) {
    for (Int tap = 0; tap < c.weight.product(0, c.rank()); ++tap) {
      const Int read = c.pixel_read(upstream.shape(), pixel, tap);
      for (Int input = 0; read >= 0 && input < inputs; ++input) {
        const Int at_image = (read * inputs) + input;
        const Int at_output = (pixel * outputs) + (input / channels * columns);
        const Int at_weight = (((tap * channels) + (input % channels)) * outputs) + (input / channels * columns);
        const double x = xs[at_image];
        const double* const w = &ws[at_weight];
        const double* const u = &us[at_output];
        double* const y = &results.output[at_output];
        double* const dx = &results.image_gradient[at_image];
        double* const dw = &results.weight_gradient[at_weight];
        for (Int o = 0; o < columns; ++o) {
          y[o] += x * w[o];
          *dx += u[o] * w[o];
          dw[o] += x * u[o];
        }
      }
    }
  }
  return results;
}

Results by_kernels(const Case& c, const Array& image, const Array& weight, const Array& upstream, int layout,
                   const jit::CpuTarget& target, int threads) {
  const Dtype dtype = image.dtype();
  return {
      run_heavy(c.operation(Kind::convolution), {image, weight}, {dtype, c.output()}, target, threads),
      run_heavy(c.operation(Kind::convolution_image_gradient), {upstream, weight}, {dtype, c.image}, target, threads),
      run_heavy(c.operation(Kind::convolution_weight_gradient), {image, upstream}, c.weights(dtype, layout % 2), target,
                threads)};
}

void check(const Case& c, Dtype dtype, int layout) {
  std::vector<int> order(c.image.rank());
  std::iota(order.begin(), order.end(), 0);
  const Array image = Array(dtype, c.image, order, layout == 2 ? 1 : 0).randomize();
  const Array weight = c.weights(dtype, layout).randomize();
  const Array upstream = Array(dtype, c.output()).randomize();
  const Results expected = by_definition(c, image, weight, upstream);
  for (const jit::CpuTarget& target : targets_for(dtype)) {
    CAPTURE(to_string(c.image), to_string(c.weight), name_of(dtype), layout, target.lanes);
    const Results got = by_kernels(c, image, weight, upstream, layout, target, 3);
    const double tolerance = c.tolerance * tolerance_of(dtype);
    CHECK(relative_error(got.output, expected.output) <= tolerance);
    CHECK(relative_error(got.image_gradient, expected.image_gradient) <= tolerance);
    CHECK(relative_error(got.weight_gradient, expected.weight_gradient) <= tolerance);
  }
}

constexpr std::array<Int, 3> kOnes{1, 1, 1};
constexpr std::array<Int, 3> kTwos{2, 2, 2};

TEST_CASE("convolutions and their gradients follow the definition", "[convolution]") {
  const std::vector<Case> cases{
      {{1, 1, 1}, {1, 1, 1}, {}},
      {{2, 17, 5}, {4, 5, 7}, {.stride = {3}, .padding = {5}, .dilation = {2}}},
      {{2, 13, 12, 3}, {7, 7, 3, 20}, {.stride = kTwos, .padding = {3, 3}}},
      {{1, 6, 7, 40}, {3, 3, 40, 9}, {.padding = kOnes}},
      {{2, 7, 8, 17}, {3, 3, 17, 33}, {.stride = kTwos, .padding = kOnes}},
      {{2, 5, 6, 24}, {1, 1, 24, 16}, {}},
      {{1, 5, 6, 9}, {1, 1, 9, 330}, {.stride = kTwos}},
      {{1, 9, 2, 4}, {3, 1, 4, 3}, {.stride = {2, 3}, .padding = {1, 0}, .dilation = kTwos}},
      {{2, 4, 5, 6, 3}, {2, 3, 2, 3, 5}, {.stride = {1, 2, 2}, .padding = {1, 0, 1}, .dilation = {2, 1, 1}}},
      {{2, 6, 5, 12}, {3, 2, 4, 27}, {.stride = {2, 1}, .padding = kOnes, .groups = 3}},
      {{1, 6, 5, 4}, {3, 3, 1, 8}, {.padding = kOnes, .groups = 4}},
      {{2, 6, 7, 75}, {3, 3, 1, 75}, {.padding = kOnes, .groups = 75}},
      {{1, 9, 7, 5}, {5, 1, 1, 5}, {.stride = kTwos, .padding = {2, 0}, .groups = 5}},
      // So many pixels that the weights' gradient is summed in parts.
      {{2, 2100, 2}, {2, 2, 3}, {}},
      {{2, 4200, 2}, {2, 2, 3}, {.stride = {2}}},
      {{2, 2100, 3}, {3, 1, 3}, {.groups = 3}},
  };
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64, Dtype::float16);
  for (const Case& c : cases) {
    for (const int layout : {0, 1, 2}) check(c, dtype, layout);
  }
}

TEST_CASE("groups that are narrower than a vector follow the definition", "[convolution]") {
  for (const int layout : {0, 1}) {
    check({{1, 5, 13, 44}, {3, 3, 4, 44}, {.stride = {2, 1}, .padding = kOnes, .groups = 11}}, Dtype::float32, layout);
    check({{1, 3, 15, 40}, {2, 3, 8, 40}, {.stride = {1, 2}, .padding = kOnes, .groups = 5}}, Dtype::float32, layout);
  }
}

TEST_CASE("convolutions of few channels, which lie in planes, follow the definition", "[convolution]") {
  const std::vector<Case> cases{
      {{3, 28, 28, 1}, {5, 5, 1, 6}, {.padding = kTwos}},
      {{2, 14, 15, 6}, {5, 4, 6, 3}, {}},
      {{2, 11, 13, 19}, {3, 2, 19, 17}, {.padding = {1, 4}}},
      {{1, 30, 37, 2}, {2, 3, 2, 5}, {.padding = {0, 3}, .dilation = {3, 2}}},
      {{1, 5000, 3}, {9, 3, 11}, {.padding = {8}}},
      {{1, 3, 2500, 1}, {3, 2, 1, 1}, {.padding = {1, 0}}},
  };
  const Dtype dtype = GENERATE(Dtype::float32, Dtype::float64);
  for (const Case& c : cases) {
    for (const int layout : {0, 1, 2}) check(c, dtype, layout);
  }
}

TEST_CASE("wide 3x3 convolutions, which take Winograd's method, follow the definition", "[convolution]") {
  const std::vector<Case> cases{
      {{1, 1, 1, 32}, {3, 3, 32, 32}, {.padding = kOnes}, 1.1},
      {{2, 7, 5, 80}, {3, 3, 80, 48}, {.padding = {0, 3}}, 1.1},
      {{5, 2, 33, 32}, {3, 3, 32, 80}, {.padding = kOnes}, 1.1},
      {{9, 1, 38, 80}, {3, 3, 80, 32}, {.padding = kOnes}, 1.1},
      // Channels that end within a vector, and groups.
      {{2, 6, 9, 17}, {3, 3, 17, 65}, {.padding = kOnes}, 1.1},
      {{7, 2, 29, 129}, {3, 3, 129, 19}, {.padding = kOnes}, 1.1},
      {{2, 9, 10, 48}, {3, 3, 16, 63}, {.padding = kOnes, .groups = 3}, 1.1},
  };
  for (const Case& c : cases) {
    for (const int layout : {0, 1, 2}) check(c, Dtype::float32, layout);
  }
  check(cases[1], Dtype::bfloat16, 0);
  // So many tiles that the weights' gradient is summed in parts.
  check({{520, 1, 2, 32}, {3, 3, 32, 32}, {.padding = kOnes}, 1.1}, Dtype::float32, 0);
  check({{520, 1, 2, 38}, {3, 3, 19, 34}, {.padding = kOnes, .groups = 2}, 1.1}, Dtype::float32, 0);
}

TEST_CASE("Winograd's method keeps the zeros of a sparse weight gradient", "[convolution]") {
  const Case c{{2, 7, 9, 21}, {3, 3, 21, 37}, {.padding = kOnes}};
  // Leaves only the first pixel of two channels, so most of their taps meet nothing but zeros.
  const auto sparse = [](const Shape& shape) {
    Array array = Array(Dtype::float32, shape).randomize_finely();
    std::vector<double> values = array.values();
    for (Int end = 2 * shape.back(); end <= shape.numel(); end += shape.back()) values[end - 1] = values[end - 14] = 0;
    array.assign(values);
    return array;
  };
  const Array image = sparse(c.image);
  const Array upstream = sparse(c.output());
  const Array weight = c.weights(Dtype::float32, 0).randomize();
  const std::vector<double> expected = by_definition(c, image, weight, upstream).weight_gradient;
  const auto zeros_of = [](std::vector<double> values) {
    for (double& value : values) value = value == 0 ? 1 : 0;
    return values;
  };
  REQUIRE(std::ranges::count(expected, 0.0) > 100);
  for (const jit::CpuTarget& target : targets_for(Dtype::float32)) {
    const std::vector<double> got = by_kernels(c, image, weight, upstream, 0, target, 3).weight_gradient;
    CHECK(relative_error(got, expected) <= tolerance_of(Dtype::float32));
    CHECK((zeros_of(got) == zeros_of(expected)));
  }
}

TEST_CASE("convolutions give the same bits on any number of threads", "[convolution]") {
  const jit::CpuTarget target = jit::target_for(jit::host_isa());
  for (const Case& c : std::vector<Case>{{{2, 9, 9, 40}, {3, 3, 40, 50}, {.stride = kTwos, .padding = kOnes}},
                                         {{2, 9, 9, 70}, {3, 3, 1, 70}, {.groups = 70}},
                                         {{3, 13, 18, 48}, {3, 3, 48, 64}, {.padding = kOnes}},
                                         {{2, 5, 9, 37}, {3, 3, 37, 131}, {.padding = kOnes}},
                                         {{3, 20, 21, 5}, {3, 3, 5, 6}, {.padding = kOnes}},
                                         {{2, 2100, 3}, {2, 3, 32}, {}},
                                         {{2, 2100, 3}, {2, 3, 20}, {}}}) {
    const Array image = Array(Dtype::float32, c.image).randomize_finely();
    const Array weight = c.weights(Dtype::float32, 0).randomize_finely();
    const Array upstream = Array(Dtype::float32, c.output()).randomize_finely();
    const Results alone = by_kernels(c, image, weight, upstream, 0, target, 1);
    for (const int threads : {2, 64}) {
      const Results shared = by_kernels(c, image, weight, upstream, 0, target, threads);
      CHECK((shared.output == alone.output));
      CHECK((shared.image_gradient == alone.image_gradient));
      CHECK((shared.weight_gradient == alone.weight_gradient));
    }
  }
}

}  // namespace
}  // namespace jute::testing
