"""Older homes of a few operators."""

from . import _core
from ._core import Var, concat, getitem, setitem

__all__ = ["argmax_pool", "cat", "concat", "getitem", "setitem"]

cat = concat


def argmax_pool(x: Var, size: int, stride: int, padding: int = 0) -> Var:
    """The maximum of each window of x [N, C, H, W]."""
    return _core.max_pool2d(x, size, stride, padding)
