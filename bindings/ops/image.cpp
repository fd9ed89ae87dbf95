/// Operators that resample images or choose boxes, from ops/image/.
#include <fmt/core.h>
#include <nanobind/stl/array.h>

#include <algorithm>
#include <cmath>

#include "bindings/glue/api.h"
#include "bindings/glue/conventions.h"
#include "bindings/glue/padding.h"
#include "ops/base/checks.h"
#include "ops/image/boxes.h"
#include "ops/image/interpolate.h"
#include "ops/image/sampling.h"

namespace jute::python {
namespace {

using Name = std::string_view;
using Pair = std::array<double, 2>;
using Four = std::array<double, 4>;

void bind_sampling(Api& api) {
  api.internal(
      "grid_sample",
      [](const Var& x, const Var& grid, Name mode, Name padding, Flag align_corners) {
        return grid_sample(x, grid, mode, padding, align_corners);
      },
      "input"_a, "grid"_a, "mode"_a = "bilinear", "padding_mode"_a = "zeros", "align_corners"_a.none() = false,
      "`input` [N, C, H, W] at the points (x, y) of `grid` [N, rows, columns, 2], which run from -1 to 1; likewise for "
      "3 axes. `mode` is bilinear, nearest or bicubic, and `padding_mode` is zeros, border or reflection."
      R"(

>>> jt.nn.grid_sample([[[[0.0, 4.0]]]], [[[[0.5, 0.0]]]], align_corners=True)
jt.Var([[[[3.]]]], dtype=float32))");
  api.internal(
      "affine_grid",
      [](const Var& theta, const Shape& size, Flag corners) { return affine_grid(theta, size, corners); }, "theta"_a,
      "size"_a, "align_corners"_a.none() = false,
      "The grid by which `grid_sample` applies the affine maps `theta` [N, 2, 3] to images of `size`, [N, C, H, W]."
      R"(

>>> jt.nn.affine_grid([[[1, 0, 0], [0, 1, 0]]], (1, 1, 1, 2))
jt.Var([[[[-0.5  0. ]
   [ 0.5  0. ]]]], dtype=float32))");
  api.internal("crop_and_resize", crop_and_resize, "x"_a, "boxes"_a, "box_index"_a, "size"_a, "mode"_a = "bilinear",
               "fill"_a = 0.0,
               "For each box (y1, x1, y2, x2), in fractions of the way from the first pixel to the last, its part of "
               "the image that `box_index` names, resampled to `size`. `mode` is bilinear or nearest."
               R"(

>>> jt.image.crop_and_resize([[[[0.0, 4.0]]]], [[0, 0, 0, 0.5]], [0], (1, 3))
jt.Var([[[[0. 1. 2.]]]], dtype=float32))");
  api.internal(
      "roi_align",
      [](const Var& x, const Var& boxes, const Dims& size, double scale, std::int64_t ratio, Flag aligned, Name mode) {
        return roi_align(x, boxes, size, {scale, ratio, aligned, mode});
      },
      "x"_a, "boxes"_a, "output_size"_a, "spatial_scale"_a = 1.0, "sampling_ratio"_a = -1, "aligned"_a = false,
      "mode"_a = "avg",
      "Cuts each box (image, x1, y1, x2, y2) into cells, and takes the avg or max of bilinear samples in each. Without "
      "a `sampling_ratio` there is a sample for each pixel, and it syncs. If `aligned`, pixels' centres are at halves."
      R"(

>>> jt.image.roi_align([[[[0.0, 4.0], [8.0, 12.0]]]], [[0, 0, 0, 1, 1]], 1)
jt.Var([[[[6.]]]], dtype=float32))");
  api.internal("roi_pool", roi_pool, "x"_a, "boxes"_a, "output_size"_a, "spatial_scale"_a = 1.0,
               R"(Cuts each box (image, x1, y1, x2, y2) into cells, and takes the largest pixel of each. It syncs.

>>> jt.image.roi_pool([[[[1, 4], [3, 2]]]], [[0, 0, 0, 1, 1]], (2, 1))
jt.Var([[[[4]
   [3]]]], dtype=int32))");
  api.internal(
      "deform_conv2d",
      [](const Var& x, const Var& offset, const Var& weight, const Var& bias, const Dims& stride,
         const Padding& padding, const Dims& dilation,
         const Var& mask) { return deform_conv2d(x, offset, weight, bias, {stride, padding, dilation}, mask); },
      "input"_a, "offset"_a, "weight"_a, "bias"_a = nb::none(), "stride"_a = 1, "padding"_a = 0, "dilation"_a = 1,
      "mask"_a = nb::none(),
      "A convolution whose taps are moved by the pairs (dy, dx) of `offset` [N, G * taps * 2, rows, columns], and "
      "scaled by `mask` [N, G * taps, rows, columns]."
      R"(

>>> jt.image.deform_conv2d([[[[0.0, 4.0]]]], [[[[0, 0]], [[0.5, -0.25]]]], [[[[1.0]]]])
jt.Var([[[[2. 3.]]]], dtype=float32))");
}

void bind_boxes(Api& api) {
  const nb::tuple zeros = nb::make_tuple(0, 0, 0, 0), ones = nb::make_tuple(1, 1, 1, 1);
  api.internal("box_iou", box_iou, "a"_a, "b"_a, "mode"_a = "iou", "offset"_a = 0.0,
               "The intersection of each box of a with each of b, over their union, or for \"iof\" over the first's "
               "area. A box (x1, y1, x2, y2) is x2 - x1 + offset wide."
               R"(

>>> jt.image.box_iou([[0, 0, 2, 2]], [[0, 0, 2, 1], [5, 5, 6, 6]])
jt.Var([[0.5 0. ]], dtype=float32))");
  api.internal(
      "boxes_inside", [](const Var& boxes, const Pair& size) { return boxes_inside(boxes, size[0], size[1]); },
      "boxes"_a, "size"_a,
      R"(Whether each box (x1, y1, x2, y2) lies within the pixels of an image of `size`, (height, width).

>>> jt.image.boxes_inside([[0, 0, 3, 3], [0, 0, 4, 3]], (4, 4))
jt.Var([ True False], dtype=bool))");
  api.internal(
      "encode_boxes",
      [](const Var& anchors, const Var& boxes, const Four& means, const Four& stds) {
        return encode_boxes(anchors, boxes, {means, stds});
      },
      "anchors"_a, "boxes"_a, "means"_a = zeros, "stds"_a = ones,
      "The deltas from anchors to boxes: the centre's shift over the anchor's size, then the sizes' log ratios, all "
      "standardised. A box is x2 - x1 + 1 wide."
      R"(

>>> jt.image.encode_boxes([[0, 0, 3, 3]], [[2, 0, 5, 3]])
jt.Var([[0.5 0.  0.  0. ]], dtype=float32))");
  api.internal(
      "decode_boxes",
      [](const Var& anchors, const Var& deltas, const std::optional<Pair>& max_shape, const Four& means,
         const Four& stds, double clip) { return decode_boxes(anchors, deltas, max_shape, {means, stds}, clip); },
      "anchors"_a, "deltas"_a, "max_shape"_a = nb::none(), "means"_a = zeros, "stds"_a = ones,
      "wh_ratio_clip"_a = 0.016,
      "The inverse of `encode_boxes`. It limits the sizes' ratios by `wh_ratio_clip`, and the corners to an image of "
      "`max_shape`, (height, width)."
      R"(

>>> jt.image.decode_boxes([[0, 0, 3, 3]], [[0.5, 0, 0, 0]])
jt.Var([[2. 0. 5. 3.]], dtype=float32))");
  api.method(
      "nms",
      [](const Var& detections, double threshold, double offset, std::optional<double> score_threshold,
         std::optional<std::int64_t> max_output) {
        return nms(detections, threshold, {offset, score_threshold, max_output});
      },
      "dets", "thresh"_a, "offset"_a = 1.0, "score_threshold"_a = nb::none(), "max_output"_a = nb::none(),
      "The indices of the rows (x1, y1, x2, y2, score) that overlap no kept row of a higher score by more than "
      "`thresh`, best first. A box is x2 - x1 + offset wide. It syncs."
      R"(

>>> jt.nms([[0, 0, 9, 9, 0.8], [1, 0, 9, 9, 0.9], [20, 0, 29, 9, 0.7]], 0.5)
jt.Var([1 2], dtype=int32))");
}

/// Returns the spatial sizes of x [N, C, ...] after scaling.
Dims scaled_size(const Var& x, nb::handle scale_factor) {
  const int axes = x.rank() - 2;
  std::vector<double> factors(std::max(axes, 0));
  double single = 0;
  if (nb::try_cast(scale_factor, single)) {
    std::ranges::fill(factors, single);
  } else if (!nb::try_cast(scale_factor, factors) || std::ssize(factors) != axes) {
    throw ValueError(fmt::format("interpolate: scale_factor is {}; expected one number or {}",
                                 nb::repr(scale_factor).c_str(), axes));
  }
  Dims size;
  for (int axis = 0; axis < axes; ++axis) {
    size.push_back(Scalar(std::floor(static_cast<double>(x.shape()[axis + 2]) * factors[axis])).bits_as(Dtype::int64));
  }
  return size;
}

Var resized(const Var& x, const Dims& size, nb::handle scale_factor, Name mode, Flag align_corners, Flag tf_mode,
            Name nearest_mode, std::optional<Name> coordinate_mode, double cubic_coeff, Flag exclude_outside) {
  if (x.rank() < 3) refuse("interpolate", "the shape is {}; expected [N, C, ...]", to_string(x.shape()));
  if (size.empty() == scale_factor.is_none()) refuse("interpolate", "give either size or scale_factor");
  const Dims wanted = size.empty() ? scaled_size(x, scale_factor) : for_each_axis("interpolate", size, x.rank() - 2);
  if (!coordinate_mode && (align_corners || tf_mode)) coordinate_mode = align_corners ? "align_corners" : "asymmetric";
  return interpolate(x, wanted, mode, {coordinate_mode.value_or(""), nearest_mode, cubic_coeff, exclude_outside});
}

void bind_resizing(Api& api) {
  api.internal("interpolate", resized, "X"_a, "size"_a = nb::none(), "scale_factor"_a = nb::none(),
               "mode"_a = "bilinear", "align_corners"_a.none() = false, "tf_mode"_a = false, "nearest_mode"_a = "floor",
               "coordinate_mode"_a = nb::none(), "cubic_coeff"_a = -0.75, "exclude_outside"_a = false,
               "Resamples X [N, C, ...]. `mode` is nearest, linear, bilinear, trilinear, bicubic or area. `tf_mode` "
               "aligns the first pixels' corners. The arguments after it are those of ONNX's Resize."
               R"(

>>> jt.nn.interpolate([[[0.0, 4.0]]], scale_factor=2, mode="linear")
jt.Var([[[0. 1. 3. 4.]]], dtype=float32))");
  api.internal(
      "resize",
      [](const Var& x, const Dims& size, Name mode, Flag align_corners, Flag tf_mode, Name nearest_mode,
         std::optional<Name> coordinate_mode, double cubic_coeff, Flag exclude_outside) {
        return resized(x, size, nb::none(), mode, align_corners, tf_mode, nearest_mode, coordinate_mode, cubic_coeff,
                       exclude_outside);
      },
      "img"_a, "size"_a, "mode"_a = "nearest", "align_corners"_a.none() = false, "tf_mode"_a = false,
      "nearest_mode"_a = "floor", "coordinate_mode"_a = nb::none(), "cubic_coeff"_a = -0.75,
      "exclude_outside"_a = false, R"(`interpolate` to a size, by default with the nearest element.

>>> jt.nn.resize([[[1, 2]]], 4)
jt.Var([[[1 1 2 2]]], dtype=int32))");
}

}  // namespace

void bind_image(Api& api) {
  bind_resizing(api);
  bind_sampling(api);
  bind_boxes(api);
}

}  // namespace jute::python
