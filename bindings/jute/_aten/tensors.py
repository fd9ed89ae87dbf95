"""How PyTorch's tensors lie in memory, and how Vars stand for them. A tensor without axes is a Var of shape [1]."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .. import _core
from .._core import Var

_NAMES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
DTYPES = {getattr(torch, name): name for name in _NAMES.split()}


class Layout(NamedTuple):
    """What PyTorch expects of a tensor."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any
    device: Any = torch.device("cpu")

    @property
    def var_shape(self) -> tuple[int, ...]:
        return self.shape or (1,)

    @property
    def var_dtype(self) -> str:
        return DTYPES[self.dtype]

    @property
    def gpu(self) -> int | None:
        return self.device.index if self.device.type == "cuda" else None

    def without_broadcasts(self) -> "Layout":
        sizes = zip(self.shape, self.strides, strict=True)
        return self._replace(shape=tuple(size if stride else min(size, 1) for size, stride in sizes))

    def with_innermost(self, inner: int) -> "Layout":
        """Returns the dense layout that is row-major, but for one axis."""
        strides, step = list(self.strides), 1
        for axis in inner, *(axis for axis in reversed(range(len(self.shape))) if axis != inner):
            strides[axis], step = step, step * self.shape[axis]
        return self._replace(strides=tuple(strides))

    def is_dense(self) -> bool:
        """Whether the elements fill a block of memory, in any order of the axes."""
        step = 1
        for axis in reversed(memory_order(self.strides)):
            if self.shape[axis] > 1 and self.strides[axis] != step:
                return 0 in self.shape
            step *= self.shape[axis]
        return True


def is_supported(tensor: Any) -> bool:
    is_plain = isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided and not tensor.is_neg()
    # PyTorch calls AMD's GPUs "cuda" too.
    return is_plain and tensor.dtype in DTYPES and (tensor.is_cpu or (tensor.is_cuda and not torch.version.hip))


def memory_order(strides: Sequence[int]) -> tuple[int, ...]:
    """Returns the axes from the outermost in memory to the innermost."""
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def permuted(x: Var, axes: Sequence[int]) -> Var:
    return x if list(axes) == list(range(len(axes))) else _core.transpose(x, tuple(axes))


def unpermuted(x: Var, axes: Sequence[int]) -> Var:
    return permuted(x, [axes.index(axis) for axis in range(len(axes))])


def in_memory_order(x: Var, layout: Layout) -> Var:
    """Returns the elements of a dense tensor as they lie in its memory."""
    return permuted(x, memory_order(layout.strides))


def memory_shape(layout: Layout) -> tuple[int, ...]:
    """Returns the shape under which `from_memory` expects a tensor's memory."""
    stored = layout.without_broadcasts()
    if not stored.is_dense():
        return (1 + sum((size - 1) * stride for size, stride in zip(stored.shape, stored.strides, strict=True)),)
    return tuple(stored.shape[axis] for axis in memory_order(stored.strides)) or (1,)


def from_memory(x: Var, layout: Layout) -> Var:
    """Reads a tensor with any strides where it lies."""
    stored = layout.without_broadcasts()
    if not stored.is_dense():
        index = " + ".join(f"i{axis} * {stride}" for axis, stride in enumerate(stored.strides))
        x = _core.reindex(x, stored.shape, [index])
    elif layout.shape:
        x = unpermuted(x, memory_order(stored.strides))
    return x if stored.shape == layout.shape else _core.broadcast(x, layout.shape)
