#include "ops/image/boxes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ops/base/checks.h"
#include "ops/base/promotion.h"
#include "ops/core/arithmetic.h"
#include "ops/core/creation.h"
#include "ops/index/gather.h"
#include "ops/index/sort.h"
#include "ops/shape/join.h"
#include "ops/shape/movement.h"

namespace jute {
namespace {

/// The four numbers of each box as floats, each [..., 1]. Entries k and k + 2 are the ends along one axis.
std::vector<Var> columns(std::string_view op, const Var& boxes) {
  if (!boxes.has_axes() || boxes.shape().back() != 4)
    refuse(op, "boxes have shape {}; expected [..., 4]", to_string(boxes.shape()));
  return split(cast(boxes, working_type(boxes.dtype())), 1, -1);
}

Var extent(const std::vector<Var>& box, int axis, double offset = 1) { return box[axis + 2] - box[axis] + offset; }
Var centre(const std::vector<Var>& box, int axis) { return (box[axis] + box[axis + 2]) * 0.5; }

Dtype result_type(const Var& a, const Var& b) { return float_type(promote(a.dtype(), b.dtype())); }

/// A box on the host, with the offset added to its far corner.
struct Rectangle {
  double left, top, right, bottom;

  double area() const { return (right - left) * (bottom - top); }
  bool overlaps(const Rectangle& other, double threshold) const {
    const double shared = std::max(std::min(right, other.right) - std::max(left, other.left), 0.0) *
                          std::max(std::min(bottom, other.bottom) - std::max(top, other.top), 0.0);
    return shared > threshold * (area() + other.area() - shared);
  }
};

}  // namespace

Var box_iou(const Var& a, const Var& b, std::string_view mode, double offset) {
  constexpr std::string_view kOp = "box_iou";
  if (mode != "iou" && mode != "iof") refuse(kOp, "mode is '{}'; expected iou or iof", mode);
  if (a.rank() < 2 || b.rank() < 2) {
    refuse(kOp, "the shapes are {} and {}; expected [N, 4] and [M, 4]", to_string(a.shape()), to_string(b.shape()));
  }
  const std::vector<Var> p = columns(kOp, a);
  std::vector<Var> q = columns(kOp, b);
  for (Var& column : q) column = transpose(column, -1, -2);
  const auto overlap = [&](int axis) {
    return maximum(minimum(p[axis + 2], q[axis + 2]) - maximum(p[axis], q[axis]) + offset, 0);
  };
  const auto area = [&](const std::vector<Var>& box) { return extent(box, 0, offset) * extent(box, 1, offset); };
  const Var shared = overlap(0) * overlap(1);
  return cast(div_no_nan(shared, mode == "iou" ? area(p) + area(q) - shared : area(p)), result_type(a, b));
}

Var boxes_inside(const Var& boxes, double height, double width) {
  const std::vector<Var> box = columns("boxes_inside", boxes);
  return squeeze((box[0] >= 0) & (box[1] >= 0) & (box[2] <= width - 1) & (box[3] <= height - 1), {-1});
}

Var encode_boxes(const Var& anchors, const Var& boxes, const BoxCoding& coding) {
  checked_broadcast("encode_boxes", anchors.shape(), boxes.shape());
  const std::vector<Var> from = columns("encode_boxes", anchors), to = columns("encode_boxes", boxes);
  std::array<Var, 4> deltas;
  for (const int axis : {0, 1}) {
    deltas[axis] = (centre(to, axis) - centre(from, axis)) / extent(from, axis);
    deltas[axis + 2] = log(extent(to, axis) / extent(from, axis));
  }
  for (int k = 0; k < 4; ++k) deltas[k] = (deltas[k] - coding.means[k]) / coding.stds[k];
  return cast(concat(deltas, -1), result_type(anchors, boxes));
}

Var decode_boxes(const Var& anchors, const Var& deltas, std::optional<std::array<double, 2>> max_shape,
                 const BoxCoding& coding, double ratio_clip) {
  constexpr std::string_view kOp = "decode_boxes";
  checked_broadcast(kOp, anchors.shape(), deltas.shape());
  if (!(ratio_clip > 0)) refuse(kOp, "wh_ratio_clip is {}; expected more than 0", ratio_clip);
  const std::vector<Var> from = columns(kOp, anchors);
  std::vector<Var> moves = columns(kOp, deltas);
  for (int k = 0; k < 4; ++k) moves[k] = moves[k] * coding.stds[k] + coding.means[k];
  const double limit = std::abs(std::log(ratio_clip));
  std::array<Var, 4> corners;
  for (const int axis : {0, 1}) {
    const Var middle = centre(from, axis) + extent(from, axis) * moves[axis];
    const Var reach = (extent(from, axis) * exp(clamp(moves[axis + 2], -limit, limit)) - 1) * 0.5;
    corners[axis] = middle - reach;
    corners[axis + 2] = middle + reach;
  }
  for (int k = 0; max_shape && k < 4; ++k) corners[k] = clamp(corners[k], 0, (*max_shape)[1 - k % 2] - 1);
  return cast(concat(corners, -1), result_type(anchors, deltas));
}

Var nms(const Var& detections, double threshold, const Suppression& options) {
  if (detections.rank() != 2 || detections.shape()[1] < 5) {
    refuse("nms", "the shape is {}; expected [N, 5], with rows x1, y1, x2, y2, score", to_string(detections.shape()));
  }
  const std::int64_t most = options.max_output.value_or(detections.shape()[0]), width = detections.shape()[1];
  if (most < 0) refuse("nms", "max_output is {}; expected at least 0", most);
  const auto order = to_vector<std::int32_t>(sort(narrow(detections, 1, 4, 1), 0, true).indices);
  const auto rows = to_vector<double>(detections);
  std::vector<Rectangle> kept;
  std::vector<std::int32_t> indices;
  for (const std::int32_t row_index : order) {
    if (std::ssize(kept) == most) break;
    const double* row = rows.data() + row_index * width;
    if (options.score_threshold && !(row[4] > *options.score_threshold)) continue;
    const Rectangle box{row[0], row[1], row[2] + options.offset, row[3] + options.offset};
    if (std::ranges::any_of(kept, [&](const Rectangle& better) { return box.overlaps(better, threshold); })) continue;
    kept.push_back(box);
    indices.push_back(row_index);
  }
  return array(indices);
}

}  // namespace jute
