/// Convolution and its gradients through cuDNN.
#include <array>
#include <utility>
#include <vector>

#include "runtime/cuda/libraries/cudnn_graph.h"

namespace jute::cuda {
namespace {

using namespace dnn;
using jit::ConvolutionProblem;
using Sizes = std::vector<std::int64_t>;

/// cuDNN's ids for image, weight and output, in the order of the argument words.
constexpr std::array<std::int64_t, 3> kIds{1, 2, 3};

/// cuDNN wants two or three spatial axes, so one alone gets `neutral` before it.
Sizes spatial(const ConvolutionProblem& layer, const ConvolutionProblem::Sizes& sizes, std::int64_t neutral) {
  Sizes result(layer.axes == 1 ? 1 : 0, neutral);
  result.insert(result.end(), sizes.begin(), sizes.begin() + layer.axes);
  return result;
}

/// cuDNN names the channels second, wherever they lie, and finds the groups from the weight's.
Descriptor tensor(std::int64_t id, Dtype dtype, std::int64_t outer, std::int64_t channels, Sizes sizes,
                  std::int64_t alignment) {
  sizes.insert(sizes.begin(), {outer, channels});
  Sizes strides(sizes.size(), 1);
  std::int64_t inside = channels;
  for (std::size_t axis = sizes.size() - 1; axis >= 2; --axis)
    strides[axis] = std::exchange(inside, inside * sizes[axis]);
  strides[0] = inside;
  return finished(kTensor, {{kTensorId, kInt64Type, id},
                            {kTensorDtype, kDtypeType, type_of(dtype)},
                            {kTensorAlignment, kInt64Type, alignment},
                            numbers(kTensorSizes, sizes),
                            numbers(kTensorStrides, strides)});
}

/// The names of one operation's descriptor and attributes.
struct Direction {
  int operation, alpha, beta, window, image, weight, output;
};

Direction direction_of(Kind kind) {
  switch (kind) {
    case Kind::convolution:
      return {kForward, kForwardAlpha, kForwardBeta, kForwardWindow, kForwardImage, kForwardWeight, kForwardOutput};
    case Kind::convolution_image_gradient:
      return {kToImage, kToImageAlpha, kToImageBeta, kToImageWindow, kToImageImage, kToImageWeight, kToImageOutput};
    default:
      return {kToWeight,      kToWeightAlpha,  kToWeightBeta,  kToWeightWindow,
              kToWeightImage, kToWeightWeight, kToWeightOutput};
  }
}

class Convolver final : public GraphRoutine {
 public:
  Convolver(const Device& device, const jit::LibraryProblem& problem, int alignment) : GraphRoutine(device, problem) {
    set_operation(describe(problem, alignment));
  }

  void launch(std::size_t rank, std::span<const std::int64_t> words, void* workspace, Stream stream) override {
    execute(rank, kIds, words, workspace, stream);
  }

 private:
  Object describe(const jit::LibraryProblem& problem, int alignment) {
    const auto& layer = std::get<ConvolutionProblem>(problem.work);
    const auto describe_tensor = [&](int position, std::int64_t outer, std::int64_t channels, const auto& sizes) {
      return keep(tensor(kIds[position], problem.dtype, outer, channels, spatial(layer, sizes, 1), alignment));
    };
    Object image = describe_tensor(0, layer.images, layer.channels, layer.image);
    Object weight = describe_tensor(1, layer.output_channels, layer.channels / layer.groups, layer.kernel);
    Object output = describe_tensor(2, layer.images, layer.output_channels, layer.output);

    const bool is_double = problem.dtype == Dtype::float64;
    const Sizes padding = spatial(layer, layer.padding, 0);
    Object window = keep(finished(kWindow, {{kWindowSumDtype, kDtypeType, is_double ? kFloat64 : kFloat32},
                                            {kWindowMode, kModeType, kCrossCorrelation},
                                            {kWindowAxes, kInt64Type, std::ssize(padding)},
                                            numbers(kWindowPaddingBefore, padding),
                                            numbers(kWindowPaddingAfter, padding),
                                            numbers(kWindowDilations, spatial(layer, layer.dilation, 1)),
                                            numbers(kWindowStrides, spatial(layer, layer.stride, 1))}));
    const Direction names = direction_of(layer.kind);
    const auto operation = [&](int type, auto one) {
      return keep(finished(names.operation, {{names.image, kDescriptorType, image},
                                             {names.weight, kDescriptorType, weight},
                                             {names.output, kDescriptorType, output},
                                             {names.window, kDescriptorType, window},
                                             {names.alpha, type, one},
                                             {names.beta, type, decltype(one){0}}}));
    };
    return is_double ? operation(kDoubleType, 1.0) : operation(kFloatType, 1.0F);
  }
};

}  // namespace

std::unique_ptr<LibraryRoutine> convolution_routine(Device& device, const jit::LibraryProblem& problem, int alignment) {
  return std::make_unique<Convolver>(device, problem, alignment);
}

}  // namespace jute::cuda
