"""Operators for images, boxes, point clouds and CTC."""

import itertools

import numpy as np

import jute as jt

from .support import CUBE, A, B, cases, check, gradient, v

IMAGES = np.arange(36, dtype="float32").reshape(3, 3, 2, 2) / 35
CLOUD = (CUBE.reshape(2, 4, 3) ** 1.5 / 20).astype("float32")
QUERIES = np.stack([A, B])
DISTANCES = ((QUERIES[:, :, None] - CLOUD[:, None]) ** 2).sum(-1)
BOXES = np.float32([[0, 0, 10, 10, 0.6], [50, 50, 60, 60, 0.7], [1, 1, 11, 11, 0.9], [58, 58, 70, 70, 0.2]])


def grid(images, fill):
    """Three 2 by 2 images, two to a row, with gaps of one pixel."""
    result = np.full((3, 7, 7), fill, "float32")
    result[:, 1:3, 1:3], result[:, 1:3, 4:6], result[:, 4:6, 1:3] = images
    return result


SCORES = CUBE.reshape(4, 2, 3) / 8  # Time, batch, class.
LOG_PROBS = SCORES - np.log(np.exp(SCORES).sum(-1, keepdims=True))


def ctc_reference(targets, frames, blank):
    """Each loss, and the gradient of their sum, from a list of every path."""
    losses, slope = [], np.zeros(LOG_PROBS.shape)
    for n, (target, length) in enumerate(zip(targets, frames, strict=True)):
        paths = [
            path
            for path in itertools.product(range(3), repeat=length)
            if [label for label, _ in itertools.groupby(path) if label != blank] == target
        ]
        weights = np.array([np.exp(LOG_PROBS[range(length), n, path].sum(dtype="float64")) for path in paths])
        losses.append(-np.log(weights.sum()))
        for path, weight in zip(paths, weights, strict=True):
            slope[range(length), n, path] -= weight / weights.sum()
    return np.array(losses), slope


def ctc_inputs(targets, frames=(4, 3)):
    return {"targets": v(targets), "input_lengths": v(list(frames)), "target_lengths": v([2, 1])}


LOSSES, SLOPE = ctc_reference([[1, 1], [2]], (4, 3), blank=0)


@cases(
    ("misc.CTCLoss", lambda: jt.misc.CTCLoss(blank=2, reduction="sum", zero_infinity=False)(
        v(LOG_PROBS), **ctc_inputs([[0, 1], [1, 0]])), ctc_reference([[0, 1], [1]], (4, 3), blank=2)[0].sum()),
    ("misc.ctc_loss", lambda: jt.misc.ctc_loss(log_probs=v(LOG_PROBS), **ctc_inputs([[1, 1], [2, 1]]), blank=0,
                                               reduction="none"), LOSSES),
    # Unlike PyTorch's, the mean does not divide by the targets' lengths.
    ("misc.ctc_loss:mean", lambda: jt.ctc_loss(v(LOG_PROBS), **ctc_inputs([[1, 1], [2, 1]])), LOSSES.mean()),
    ("misc.ctc_loss:gradient", lambda: gradient(
        lambda x: jt.ctc_loss(x, **ctc_inputs([[1, 1], [2, 1]]), reduction="none"), LOG_PROBS), SLOPE),
    # Two frames cannot spell a doubled label.
    ("misc.ctc_loss:zero_infinity", lambda: jt.ctc_loss(
        v(LOG_PROBS), **ctc_inputs([[1, 1], [2, 1]], (2, 3)), reduction="none", zero_infinity=True), [0, LOSSES[1]]),
    ("misc.knn", lambda: jt.misc.knn(unknown=v(QUERIES), known=v(CLOUD), k=2),
     (np.sort(DISTANCES)[..., :2], DISTANCES.argsort()[..., :2])),
    ("misc.knn:four_columns", lambda: jt.knn(v([[[0.0, 0, 0, 5]]]), v([[[0.0, 0, 0, 0], [1, 0, 0, 4]]]), 1),
     ([[[2.0]]], [[[1]]])),
    ("misc.make_grid", lambda: jt.misc.make_grid(x=v(IMAGES), nrow=2, padding=1, scale_each=False, pad_value=-1),
     grid(IMAGES, -1)),
    ("misc.make_grid:normalize", lambda: (jt.make_grid(v(IMAGES * 4 - 1), 2, 1, normalize=True),
                                          jt.make_grid(v(IMAGES), 2, 1, normalize=True, range=(-1.0, 3.0))),
     (grid(IMAGES, 0), grid((IMAGES + 1) / 4, 0))),
    ("misc.nms", lambda: jt.misc.nms(dets=v(BOXES), thresh=0.5), [2, 1, 3]),
    # Jittor counts both edges of a box: these overlap by 2/6, and not by 0.
    ("misc.nms:inclusive_edges", lambda: jt.nms(v([[0, 0, 1, 1, 0.9], [1, 0, 2, 1, 0.8]]), 0.3), [0]),
)  # fmt: skip
def test_values(call, want):
    check(call(), want)


def test_save_image(tmp_path):
    path = tmp_path / "grid.image"
    options = {"nrow": 2, "padding": 1, "normalize": False, "range": None, "scale_each": False, "pad_value": 1}
    jt.misc.save_image(x=v(IMAGES), filepath=str(path), format="PPM", **options)
    pixels = (grid(IMAGES, 1) * 255).round().astype("uint8").transpose(1, 2, 0)
    assert path.read_bytes() == b"P6\n7 7\n255\n" + pixels.tobytes()
