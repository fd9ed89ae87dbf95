"""Translations of sampling, padding and adaptive maxima, whose gradients PyTorch has as operators of their own."""

from collections.abc import Sequence
from typing import Any

import torch

from .. import _core
from .._core import Var
from .layers import gradients_of
from .table import translates, translation_of, widened
from .tensors import Layout

_INTERPOLATIONS, _PADDINGS = ("bilinear", "nearest", "bicubic"), ("zeros", "border", "reflection")


@translates("grid_sampler_2d grid_sampler_3d")
def grid_sample(out: Layout, x: Var, grid: Var, interpolation: int, padding: int, align_corners: bool) -> Var:
    x, grid = widened(x, out), widened(grid, out)
    return _core.grid_sample(x, grid, _INTERPOLATIONS[interpolation], _PADDINGS[padding], align_corners)


@translates("grid_sampler_2d_backward grid_sampler_3d_backward")
def grid_sample_backward(outs: Any, upstream: Var, x: Var, grid: Var, *settings: Any) -> Any:
    *geometry, _wanted = settings
    return gradients_of(lambda x, grid: grid_sample(outs[1], x, grid, *geometry), [x, grid], upstream)


@translates("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def replication_pad_backward(out: Layout, upstream: Var, x: Var, padding: Sequence[int]) -> Var:
    return gradients_of(lambda x: _core.pad(x, padding, "replicate"), [x], upstream)[0]


@translates("adaptive_max_pool2d adaptive_max_pool3d")
def adaptive_max_pool(outs: Any, x: Var, size: Sequence[int]) -> Any:
    arguments = x if x.ndim == len(size) + 2 else _core.unsqueeze(x, 0), "maximum", tuple(size)
    return _core._adaptive_pool(*arguments, False, True), lambda: _core._adaptive_pool(*arguments, True, True)[1]


# Each of these adds the upstream gradient at the indices, which are its last argument.
for _rank in (2, 3):
    if _backward := translation_of(getattr(torch.ops.aten, f"max_pool{_rank}d_with_indices_backward").default):
        translates(f"adaptive_max_pool{_rank}d_backward fractional_max_pool{_rank}d_backward")(_backward)
