/// A convolution node takes channels-last images, so each call permutes its input and its result. The planner chooses
/// layouts, so those permutes cost nothing between layers.
#include "ops/nn/convolution.h"

#include <algorithm>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/elementwise.h"
#include "ops/core/nodes.h"
#include "ops/heavy/product_nodes.h"
#include "ops/shape/movement.h"
#include "runtime/process/lock.h"

namespace jute {
namespace {

/// A call's operands, checked and in the nodes' layouts.
class Layer {
 public:
  Layer(std::string_view op, const Var& x, const Var& weight, const ConvOptions& options)
      : op_(op), given_(x.shape()), given_weight_(weight.shape()), spatial_(weight.rank() - 2) {
    if (spatial_ < 1 || spatial_ > 3 || x.rank() < spatial_ + 1 || x.rank() > spatial_ + 2) {
      mismatch("expected channels and 1 to 3 spatial axes in each");
    }
    if (options.groups < 1 || weight.shape()[0] % options.groups != 0) {
      mismatch(fmt::format("the weight's first axis does not make {} equal groups", options.groups));
    }
    if (weight.shape().product(2, weight.rank()) == 0) mismatch("the kernel is empty");
    geometry.groups = options.groups;
    std::ranges::copy(checked_per_axis(op, "stride", options.stride, spatial_, 1), geometry.stride.begin());
    std::ranges::copy(checked_per_axis(op, "dilation", options.dilation, spatial_, 1), geometry.dilation.begin());

    const auto is_byte = [](const Var& operand) {
      return is_integer(operand.dtype()) && size_of(operand.dtype()) == 1;
    };
    is_quantized_ = is_byte(x) && is_byte(weight);
    const Dtype dtype = is_quantized_ ? Dtype::float64 : float_type(promote(x.dtype(), weight.dtype()));
    image = permute(cast(is_batched() ? x : unsqueeze(x, 0), dtype), spatial_between({0}, 2, {1}));
    kernel = cast(weight, dtype);
  }

  [[noreturn]] void mismatch(std::string_view problem) const {
    refuse(op_, "an input of shape {} does not suit a weight of shape {}: {}", to_string(given_),
           to_string(given_weight_), problem);
  }

  int spatial() const { return spatial_; }
  /// How many input elements one window spans along `axis`.
  std::int64_t reach(int axis) const { return (kernel.shape()[2 + axis] - 1) * geometry.dilation[axis] + 1; }

  /// Sets the node's padding for an image of `sizes`. The node pads both sides of an axis equally, so any excess on one
  /// side is returned, as `pad`'s widths for a channels-last Var. The list is empty if there is none.
  Dims take_padding(const Padding& padding, const Dims& sizes) {
    Dims reaches, rest{0, 0};
    for (int axis = 0; axis < spatial_; ++axis) reaches.push_back(reach(axis));
    const auto [before, after] = padding.margins(op_, sizes, reaches, Dims(std::span(geometry.stride).first(spatial_)));
    for (int axis = spatial_ - 1; axis >= 0; --axis) {
      geometry.padding[axis] = std::min(before[axis], after[axis]);
      rest.append(Dims{before[axis] - geometry.padding[axis], after[axis] - geometry.padding[axis]});
    }
    return before == after ? Dims{} : rest;
  }

  Dims image_sizes() const { return Dims(std::span<const std::int64_t>(image.shape()).subspan(1, spatial_)); }

  void require_channels(std::int64_t channels) const {
    if (image.shape().back() != channels) mismatch(fmt::format("expected {} channels", channels));
  }

  /// Records the node, whose result has the spatial `shape` and `channels`. Then it removes `crops`, adds the bias, and
  /// restores the caller's layout.
  Var apply(Kind kind, Shape shape, std::int64_t channels, const Var& bias, Dims crops = {}) const {
    if (bias.defined() && bias.numel() != channels) {
      refuse(op_, "bias has shape {}; expected [{}]", to_string(bias.shape()), channels);
    }
    shape.insert(0, image.shape()[0]);
    shape.push_back(channels);
    Var result = node::convolution(kind, image, kernel, checked_shape(op_, shape), geometry);
    for (std::int64_t& width : crops) width = -width;
    if (!crops.empty()) result = pad(result, crops);
    if (is_quantized_) result = cast(result, Dtype::int32);
    if (bias.defined()) result = result + node::reshape(bias, {channels});
    result = permute(result, spatial_between({0, spatial_ + 1}, 1, {}));
    return is_batched() ? result : squeeze(result, {0});
  }

  Var image, kernel;
  Convolution geometry;

 private:
  bool is_batched() const { return given_.rank() == spatial_ + 2; }

  /// An order of axes: `before`, the spatial ones from `first` on, and `after`.
  Dims spatial_between(Dims before, int first, const Dims& after) const {
    for (int axis = 0; axis < spatial_; ++axis) before.push_back(first + axis);
    before.append(after);
    return before;
  }

  std::string_view op_;
  Shape given_, given_weight_;
  int spatial_;
  bool is_quantized_ = false;
};

}  // namespace

Var conv(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options) {
  const GraphLock lock;
  Layer layer("conv", x, weight, options);
  layer.require_channels(weight.shape()[1] * options.groups);
  const Dims uneven = layer.take_padding(options.padding, layer.image_sizes());
  if (!uneven.empty()) layer.image = pad(layer.image, uneven);
  Shape sizes;
  for (int axis = 0; axis < layer.spatial(); ++axis) {
    const std::int64_t room = layer.image.shape()[1 + axis] + 2 * layer.geometry.padding[axis] - layer.reach(axis);
    if (room < 0) layer.mismatch("the kernel is larger than the padded input");
    sizes.push_back(room / layer.geometry.stride[axis] + 1);
  }
  return layer.apply(Kind::convolution, sizes, weight.shape()[0], bias);
}

Var conv_transpose(const Var& x, const Var& weight, const Var& bias, const ConvOptions& options,
                   const Dims& output_padding) {
  constexpr std::string_view kOp = "conv_transpose";
  const GraphLock lock;
  Layer layer(kOp, x, weight, options);
  layer.require_channels(weight.shape()[0]);
  const Dims extra = checked_per_axis(kOp, "output_padding", output_padding, layer.spatial(), 0);
  Dims scaled = layer.image_sizes();
  for (int axis = 0; axis < layer.spatial(); ++axis) scaled[axis] *= layer.geometry.stride[axis];
  const Dims crops = layer.take_padding(options.padding, scaled);
  Shape sizes;
  for (int axis = 0; axis < layer.spatial(); ++axis) {
    const std::int64_t stride = layer.geometry.stride[axis];
    if (extra[axis] >= std::max(stride, layer.geometry.dilation[axis])) {
      refuse(kOp, "output_padding {} should be less than the stride or the dilation", to_string(output_padding));
    }
    sizes.push_back((layer.image.shape()[1 + axis] - 1) * stride - 2 * layer.geometry.padding[axis] +
                    layer.reach(axis) + extra[axis]);
    if (options.padding.keeps_size()) sizes.back() = std::max(sizes.back(), scaled[axis]);
    if (sizes.back() < 1) layer.mismatch("the padding leaves no output");
  }
  return layer.apply(Kind::convolution_image_gradient, sizes, weight.shape()[1] * options.groups, bias, crops);
}

}  // namespace jute
