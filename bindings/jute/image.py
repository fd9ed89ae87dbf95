"""Operators for detection: boxes, and sampling images [N, C, H, W] within them."""

from ._core import (
    box_iou,
    boxes_inside,
    crop_and_resize,
    decode_boxes,
    deform_conv2d,
    encode_boxes,
    nms,
    roi_align,
    roi_pool,
)

__all__ = [
    "box_iou",
    "boxes_inside",
    "crop_and_resize",
    "decode_boxes",
    "deform_conv2d",
    "encode_boxes",
    "nms",
    "roi_align",
    "roi_pool",
]
