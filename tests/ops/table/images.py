import functools
import itertools
import math

import numpy as np
import torch
import torch.nn.functional as F

from .row import ALL, FLOATS, ODD, WIDE, Input, M, N, Rows, X, op
from .tolerance import SUM, largest, terms

floats, wide = functools.partial(op, dtypes=FLOATS), functools.partial(op, dtypes=WIDE)
IMAGES, PAIR = X(N, 2, 5, 7), X(2, 3, 6, 7)
GRID = X(N, 3, M, 2, low=-2.5, high=2.5)
REGIONS = Rows([1, 1.3, 0.7, 9.1, 8.6], [0, -4.3, 3.2, 6.6, 15.8], [1, 4.4, 4.2, 5.2, 4.7], dtype="float32")
FRACTIONS = Rows([0.13, 0.23, 0.87, 0.7], [0.77, -0.3, 0.22, 1.4], [0.32, 0.3, 0.44, 0.45])


def Boxes(count, columns=4):
    def draw(rng, shape):
        values = rng.uniform(0.5, 6, shape)
        values[:, 2:4] += values[:, :2]
        return values

    return Input((count, columns), draw)


def pixel_at(image, y, x, padding="border"):
    """Bilinear, for each channel of one image."""
    point = torch.tensor([2 * x / (image.shape[2] - 1) - 1, 2 * y / (image.shape[1] - 1) - 1], dtype=torch.float64)
    return F.grid_sample(image[None], point.view(1, 1, 1, 2), "bilinear", padding, True).flatten()


def for_each_cell(x, boxes, size, cell):
    result = x.new_zeros(len(boxes), x.shape[1], *size)
    for (k, box), row, column in itertools.product(enumerate(boxes.tolist()), *map(range, size)):
        result[k, :, row, column] = cell(k, box, row, column)
    return result


def roi_align(x, boxes, size, scale, ratio, aligned, mode="avg"):
    def positions(start, end, cell, cells):
        length = (end - start if aligned else max(end - start, 1)) / cells
        count = ratio if ratio > 0 else math.ceil(length)
        return [start + length * (cell + (sample + 0.5) / count) for sample in range(count)]

    def cell(_, box, row, column):
        left, top, right, bottom = (corner * scale - 0.5 * aligned for corner in box[1:])
        samples = torch.stack([
            pixel_at(x[int(box[0])], i, j) * (-1 <= i <= x.shape[2] and -1 <= j <= x.shape[3])
            for i in positions(top, bottom, row, size[0])
            for j in positions(left, right, column, size[1])
        ])  # fmt: skip
        return samples.mean(0) if mode == "avg" else samples.amax(0)

    return for_each_cell(x, boxes, size, cell)


def roi_pool(x, boxes, size, scale):
    def span(start, end, cell, cells):
        length = max(end - start + 1, 1) / cells
        return slice(max(start + math.floor(cell * length), 0), max(start + math.ceil((cell + 1) * length), 0))

    def cell(_, box, row, column):
        left, top, right, bottom = (round(corner * scale) for corner in box[1:])
        pixels = x[int(box[0]), :, span(top, bottom, row, size[0]), span(left, right, column, size[1])]
        return pixels.amax((1, 2)) if pixels.numel() else 0

    return for_each_cell(x, boxes, size, cell)


def crop_and_resize(x, boxes, images, size, mode, fill):
    def cell(k, box, row, column):
        i, j = np.linspace(box[0], box[2], size[0])[row], np.linspace(box[1], box[3], size[1])[column]
        if not (0 <= i <= 1 and 0 <= j <= 1):
            return fill
        i, j = i * (x.shape[2] - 1), j * (x.shape[3] - 1)
        return pixel_at(x[images[k]], i, j) if mode == "bilinear" else x[images[k], :, round(i), round(j)]

    return for_each_cell(x, boxes, size, cell)


def deformed(x, offset, weight, bias, mask):
    """With a stride of 2, a padding of 1, two groups of weights and two of offsets."""
    patches = x.new_zeros(len(x), 4, 2, 3, 3, 3)
    for n, group, i, j, row, column in np.ndindex(len(x), 2, 2, 3, 3, 3):
        tap, channels = group * 6 + i * 3 + j, slice(2 * group, 2 * group + 2)
        down, across = offset[n, 2 * tap : 2 * tap + 2, row, column].tolist()
        value = pixel_at(x[n, channels], 2 * row - 1 + i + down, 2 * column - 1 + j + across, "zeros")
        patches[n, channels, i, j, row, column] = value * mask[n, tap, row, column]
    grouped = torch.einsum("ngcijhw,gocij->ngohw", patches.unflatten(1, (2, 2)), weight.unflatten(0, (2, 3)))
    return grouped.flatten(1, 2) + bias[:, None, None]


def overlaps(a, b, mode="iou", offset=0):
    def area(low, high):
        return (high - low + offset).clamp(min=0).prod(-1)

    a = a[:, None]
    shared, first = area(a[..., :2].maximum(b[:, :2]), a[..., 2:4].minimum(b[:, 2:4])), area(a[..., :2], a[..., 2:4])
    return shared / (first + area(b[:, :2], b[:, 2:4]) - shared if mode == "iou" else first)


def suppressed(rows, threshold, offset=1, score_threshold=-math.inf, max_output=None):
    table, kept = overlaps(rows, rows, offset=offset), []
    for i in torch.sort(rows[:, 4], descending=True, stable=True).indices.tolist():
        if rows[i, 4] > score_threshold and all(table[i, j] <= threshold for j in kept):
            kept.append(i)
    return np.array(kept[:max_output], "int64")


def centres_and_sizes(boxes):
    return (boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2] + 1


def encoded(anchors, boxes, means, stds):
    (start, size), (end, new_size) = centres_and_sizes(anchors), centres_and_sizes(boxes)
    return (torch.cat([(end - start) / size, (new_size / size).log()], 1) - torch.tensor(means)) / torch.tensor(stds)


def decoded(anchors, deltas):
    start, size = centres_and_sizes(anchors)
    centre, reach = start + size * deltas[:, :2], (size * deltas[:, 2:].exp().clamp(0.25, 4) - 1) / 2
    return torch.cat([centre - reach, centre + reach], 1).clamp(min=0).minimum(torch.tensor([11, 8, 11, 8]))


def tiled(x):
    cells = F.pad(x, (1, 0, 1, 0, 0, 0, 0, -len(x) % 2), value=1)
    return F.pad(
        cells.view(len(cells) // 2, 2, 2, 6, 8).permute(2, 0, 3, 1, 4).flatten(3).flatten(1, 2), (0, 1, 0, 1), value=1
    )


def cubic_inside(x):
    """From 5 to 8 along the last axis, with the parameter -0.5."""
    d = ((torch.arange(8.0, dtype=torch.float64) + 0.5) * 5 / 8 - 0.5 - torch.arange(5)[:, None]).abs()
    weights = torch.where(d <= 1, 1.5 * d**3 - 2.5 * d**2 + 1, -0.5 * d**3 + 2.5 * d**2 - 4 * d + 2) * (d < 2)
    return x @ (weights / weights.sum(0))


def resized(size, mode, **options):
    return lambda x: F.interpolate(x, size, mode=mode, **options)


PIXELS = terms(
    "pixels have both signs, and a rounded position moves the result by a share of their difference",
    lambda x, *_: np.abs(x.numpy()).max(initial=0),
)
DEFORMED = largest("it is a sum of products with samples, whose positions are rounded")
AFFINE = terms("each coordinate is a sum over a row of the matrix", lambda matrix: matrix.abs().sum(2).max())
SAMPLING = [
    op("nn.interpolate", IMAGES, (11, 4), equals=resized((11, 4), "bilinear"), scale=PIXELS),
    wide("nn.interpolate", IMAGES, (1, 12), align_corners=True,
         equals=resized((1, 12), "bilinear", align_corners=True), scale=PIXELS),
    wide("nn.interpolate", X(N, 2, M), scale_factor=2, mode="linear", like=F.interpolate, scale=PIXELS),
    wide("nn.interpolate", X(N, 2, 3, 4, 5), (5, 3, 7), mode="trilinear", like=F.interpolate, scale=PIXELS),
    wide("nn.interpolate", IMAGES, (11, 4), mode="bicubic", like=F.interpolate, scale=PIXELS),
    wide("nn.interpolate", IMAGES, (3, 9), mode="area", like=F.interpolate, scale=SUM),
    op("nn.resize", IMAGES, (10, 4), equals=resized((10, 4), "nearest"), dtypes=ALL),
    wide("nn.resize", IMAGES, (8, 4), nearest_mode="round_prefer_ceil", coordinate_mode="half_pixel",
         equals=resized((8, 4), "nearest-exact")),
    wide("nn.resize", X(N, 2, 3), 6, nearest_mode="ceil", equals=lambda x: x[..., [0, 1, 1, 2, 2, 2]]),
    wide("nn.resize", X(N, 2, 2), 4, "linear", tf_mode=True,
         equals=lambda x: torch.stack([x[..., 0], x.mean(2), x[..., 1], x[..., 1]], 2), scale=PIXELS),
    wide("nn.resize", X(N, 2, 5), 8, "bicubic", cubic_coeff=-0.5, exclude_outside=True, equals=cubic_inside,
         scale=PIXELS),
    floats("nn.grid_sample", IMAGES, X(N, 3, M, 2, low=-1.3, high=1.3), "bilinear", "zeros", False, like=F.grid_sample,
           scale=PIXELS),
    wide("nn.grid_sample", IMAGES, GRID, "bilinear", "reflection", False, like=F.grid_sample, scale=PIXELS),
    wide("nn.grid_sample", IMAGES, GRID, "nearest", "reflection", True, like=F.grid_sample),
    op("nn.grid_sample", IMAGES, GRID, "bicubic", "border", True, like=F.grid_sample, dtypes=("float32",),
       gradient=False, scale=PIXELS),
    wide("nn.grid_sample", X(N, 2, 3, 4, 5), X(N, 2, 2, 5, 3, low=-1.3, high=1.3), "bilinear", "border", True,
         like=F.grid_sample, scale=PIXELS),
    floats("nn.affine_grid", X(3, 2, 3), (3, 1, 5, M), False, like=F.affine_grid, scale=AFFINE),
    wide("nn.affine_grid", X(3, 3, 4), (3, 1, 2, 5, 3), True, like=F.affine_grid, scale=AFFINE),
    floats("image.crop_and_resize", PAIR, FRACTIONS, Rows(1, 0, 1, dtype="int32"), (3, 5), "bilinear", -1,
           like=crop_and_resize, scale=PIXELS),
    wide("image.crop_and_resize", PAIR, FRACTIONS, Rows(1, 0, 1, dtype="int32"), (2, 3), "nearest", 0,
         like=crop_and_resize),
    floats("image.roi_align", PAIR, REGIONS, (2, 3), 0.5, 2, True, like=roi_align, scale=PIXELS),
    wide("image.roi_align", PAIR, REGIONS, (2, 3), 0.5, -1, False, like=roi_align, scale=PIXELS),
    wide("image.roi_align", PAIR, REGIONS, (2, 2), 1.0, -1, True, "max", like=roi_align, scale=PIXELS),
    op("image.roi_pool", PAIR, REGIONS, (2, 4), 0.5, like=roi_pool),
    floats("image.deform_conv2d", X(N, 4, 4, 5), X(N, 24, 3, 3), X(6, 2, 2, 3), X(6), 2, 1, mask=X(N, 12, 3, 3),
           equals=deformed, scale=DEFORMED),
    op("make_grid", IMAGES, 2, 1, pad_value=1, equals=tiled, dtypes=ALL, sizes=(ODD,)),
    wide("make_grid", X(3, 2, 5, 7), 2, 1, True, pad_value=1,
         equals=lambda x: tiled((x - x.min()) / (x.max() - x.min()))),
]  # fmt: skip

BOXES = [
    floats("image.box_iou", Boxes(N), Boxes(M), like=overlaps),
    wide("image.box_iou", Boxes(N), Boxes(M), "iof", 1, like=overlaps),
    op("image.boxes_inside", Boxes(M), (9, 8), equals=lambda b: (b[:, 2] <= 7) & (b[:, 3] <= 8), gradient=False),
    floats("image.encode_boxes", Boxes(N), Boxes(N), (0.5, 0, 0, -1), (1, 2, 0.5, 0.25), like=encoded),
    floats("image.decode_boxes", Boxes(N), X(N, 4, low=-2, high=2), (9, 12), wh_ratio_clip=0.25, equals=decoded),
    op("nms", Boxes(M, 5), 0.3, like=suppressed, gradient=False, host="the greedy choice"),
    wide("nms", Boxes(40, 5), 0.1, 0, 2.0, 6, like=suppressed, gradient=False),
    wide("nms", Boxes(N, 5), 0.1, score_threshold=3, like=suppressed, gradient=False),
]

FAMILIES = {"Resizing and sampling": SAMPLING, "Boxes": BOXES}
