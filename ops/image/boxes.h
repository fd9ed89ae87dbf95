/// Operators on boxes [..., 4], each (x1, y1, x2, y2). A box's width is x2 - x1 + `offset`, so an offset of 1 counts
/// the pixels at both edges.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "ops/base/operand.h"

namespace jute {

/// How much each of a [..., N, 4] overlaps each of b [..., M, 4], as [..., N, M]. The intersection is divided by the
/// union if `mode` is "iou", and by a's area if it is "iof".
Var box_iou(const Var& a, const Var& b, std::string_view mode = "iou", double offset = 0);
/// Whether each box lies within an image's pixels.
Var boxes_inside(const Var& boxes, double height, double width);

/// How deltas are standardised. A delta is the centre's shift over the anchor's size, then the sizes' log ratios.
struct BoxCoding {
  std::array<double, 4> means{0, 0, 0, 0}, stds{1, 1, 1, 1};
};

/// `encode_boxes` gives the deltas that lead from `anchors` to `boxes`, and `decode_boxes` applies them. Both use an
/// offset of 1. Decoding limits the sizes' ratios to between `ratio_clip` and its inverse, and the corners to an image
/// of `max_shape`, (height, width).
Var encode_boxes(const Var& anchors, const Var& boxes, const BoxCoding& coding = {});
Var decode_boxes(const Var& anchors, const Var& deltas, std::optional<std::array<double, 2>> max_shape = {},
                 const BoxCoding& coding = {}, double ratio_clip = 0.016);

struct Suppression {
  double offset = 1;
  /// Boxes whose score is not above this are dropped.
  std::optional<double> score_threshold = {};
  std::optional<std::int64_t> max_output = {};
};

/// Non-maximum suppression. Returns the indices of the rows (x1, y1, x2, y2, score) whose IoU with every kept row of a
/// higher score is at most `threshold`, best first. It syncs, and chooses on the host.
Var nms(const Var& detections, double threshold, const Suppression& options = {});

}  // namespace jute
