#!/usr/bin/env python3
"""Times single operators beside eager PyTorch, so that fusion between them cannot help: `operators.py [NAME...]`.

Both get the same float32 data, and their answers must agree. They take turns in several rounds, so that a noisy machine
slows them alike. A time is the median of whole calls, recording and allocation included.
"""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F

import jute as jt
from jute import nn

ROUNDS, SECONDS = 3, 0.03
Function = Callable[..., Any]
generator = np.random.default_rng(0)


def noise(*shape: int) -> np.ndarray:
    return generator.standard_normal(shape, np.float32)


def indices(high: int, *shape: int) -> np.ndarray:
    return generator.integers(0, high, shape)


@dataclass
class Case:
    name: str
    ours: Function
    theirs: Function
    arrays: tuple[np.ndarray, ...]
    is_random: bool = False


def both(name: str, *arrays: np.ndarray, then: tuple[Any, ...] = (), **options: Any) -> Case:
    """An operator with one name and signature in the two libraries. The arguments in `then` follow the arrays."""
    ours = getattr(nn if hasattr(nn, name) else jt, name)
    theirs = getattr(F if hasattr(F, name) else torch, name)
    return Case(name, lambda *xs: ours(*xs, *then, **options), lambda *xs: theirs(*xs, *then, **options), arrays)


def cases() -> list[Case]:
    matrix, other, row, images = noise(1024, 2048), noise(1024, 2048), noise(2048), noise(16, 32, 64, 64)
    positive, vector, heads = np.abs(matrix) + 0.1, noise(1 << 18), noise(4, 8, 256, 64)
    labels, ids, frames = indices(2048, 1024), indices(256, 1024), np.full(32, 200)
    ctc_inputs = noise(200, 32, 40) - 4, indices(39, 32, 30) + 1, frames, np.full(32, 30)
    return [
        *(both(name, matrix) for name in ("exp", "tanh", "sin", "erfc", "gelu", "silu", "glu", "softplus")),
        *(both(name, positive) for name in ("log", "rsqrt", "lgamma", "digamma")),
        *(both(name, positive, other) for name in ("add", "pow", "atan2", "hypot", "fmod")),
        both("where", matrix > 0, matrix, other),
        both("clamp", matrix, then=(-1, 1)),
        *(both(name, matrix, then=(1,)) for name in ("sum", "logsumexp", "std", "softmax", "cumsum")),
        both("mean", matrix, then=(0,)),
        Case("argmax", lambda x: x.argmax(1)[0], lambda x: x.argmax(1), (matrix,)),
        both("histc", matrix, then=(100, -3, 3)),
        Case("sort", lambda x: x.sort(), lambda x: x.sort(stable=True), (matrix[:256],)),
        both("topk", matrix, then=(10,)),
        Case("median", lambda x: x.median(1), lambda x: x.median(1).values, (matrix[:256],)),
        both("searchsorted", np.sort(vector[:4096]), vector),
        both("unique", indices(10_000, 1 << 18), return_inverse=True),
        both("nonzero", matrix > 1),
        Case("transpose", lambda x: x.t(), lambda x: x.t().contiguous(), (matrix,)),
        Case("concat", lambda *xs: jt.concat(xs, 1), lambda *xs: torch.cat(xs, 1), (matrix, other)),
        both("roll", matrix, then=(5, 1)),
        both("tril", matrix),
        both("pad", images, then=((2, 2, 2, 2), "reflect")),
        both("pixel_shuffle", images, then=(2,)),
        both("unfold", images[:4], then=(3,)),
        both("fold", noise(4, 288, 62 * 62), then=(64, 3)),
        both("embedding", indices(1024, 8, 128), matrix),
        Case("gather", lambda x, i: x.gather(1, i), lambda x, i: x.gather(1, i), (matrix, indices(2048, 1024, 1024))),
        Case("segment_sum", partial(jt.segment_sum, num_segments=256),
             lambda x, i: torch.zeros(256, 2048).index_add_(0, i, x), (matrix, ids)),
        both("masked_select", matrix, other > 1),
        both("matmul", matrix[:512, :512], other[:512, :512]),
        both("bmm", noise(64, 128, 64), noise(64, 64, 128)),
        both("cross", noise(1 << 18, 3), noise(1 << 18, 3), dim=1),
        Case("attention", jt.attention.scaled_dot_product_attention, F.scaled_dot_product_attention, (heads,) * 3),
        both("conv2d", images[:8], noise(32, 32, 3, 3), padding=1),
        both("conv_transpose2d", images[:4], noise(32, 16, 4, 4), stride=2),
        *(both(name, images, then=(3, 2, 1)) for name in ("max_pool2d", "avg_pool2d")),
        both("interpolate", images[:8], scale_factor=2, mode="bilinear"),
        both("grid_sample", images[:8], noise(8, 64, 64, 2) / 2, align_corners=False),
        Case("layer_norm", lambda x, w: nn.layer_norm(x, (2048,), w, w), lambda x, w: F.layer_norm(x, (2048,), w, w),
             (matrix, row)),
        both("batch_norm", images, then=(None, None), training=True),
        both("local_response_norm", images, then=(5,)),
        Case("cross_entropy", nn.cross_entropy_loss, F.cross_entropy, (matrix, labels)),
        Case("ctc_loss", partial(jt.ctc_loss, reduction="none"), partial(F.ctc_loss, reduction="none"), ctc_inputs),
        Case("randn", jt.randn_like, torch.randn_like, (matrix,), True),
        Case("dropout", partial(nn.dropout, is_train=True), F.dropout, (matrix,), True),
        Case("multinomial", lambda w: w.multinomial(8), lambda w: w.multinomial(8), (positive[:256],), True),
    ]  # fmt: skip


def as_list(result: Any) -> list[Any]:
    return list(result) if isinstance(result, tuple | list) else [result]


def checked_calls(case: Case) -> tuple[Function, Function]:
    variables = [jt.array(array).stop_grad() for array in case.arrays]
    tensors = [torch.tensor(array) for array in case.arrays]
    if not case.is_random:
        got, expected = as_list(case.ours(*variables))[0].numpy(), as_list(case.theirs(*tensors))[0].numpy()
        np.testing.assert_allclose(
            got, expected.reshape(got.shape), 1e-3, 1e-4 * np.abs(expected).max(), err_msg=case.name
        )
    return lambda: jt.sync(as_list(case.ours(*variables))), lambda: case.theirs(*tensors)


def time_into(times: list[float], call: Function) -> None:
    call()
    end = time.perf_counter() + SECONDS
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)


def main() -> None:
    chosen = [case for case in cases() if case.name in sys.argv[1:] or len(sys.argv) == 1]
    calls = {case.name: checked_calls(case) for case in chosen}
    times: dict[str, tuple[list[float], list[float]]] = {name: ([], []) for name in calls}
    for _ in range(ROUNDS):
        for side in (0, 1):
            time.sleep(0.2)  # lets the other's spinning threads go to sleep
            for name, pair in calls.items():
                time_into(times[name][side], pair[side])

    ratios = []
    print(f"{'operator':20} {'jute ms':>8} {'PyTorch':>8} {'ratio':>6}")
    for name, pair_of_times in times.items():
        ours, theirs = (1e3 * statistics.median(own) for own in pair_of_times)
        ratios.append(ours / theirs)
        print(f"{name:20} {ours:8.2f} {theirs:8.2f} {ratios[-1]:6.2f}")
    print(f"{len(ratios)} operators: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}")


if __name__ == "__main__":
    main()
