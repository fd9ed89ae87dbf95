"""Passes tensors between PyTorch and jute with no copy. A tensor without axes is a Var of shape [1]."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch.utils.dlpack import to_dlpack

from .. import _core
from .._core import Var

_NAMES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64")
DTYPES = {getattr(torch, name): name for name in _NAMES}

#: The axes of a tensor from the outermost in memory to the innermost, or None if it is row-major.
Order = tuple[int, ...] | None


class Layout(NamedTuple):
    """What PyTorch expects of a tensor."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: Any

    @property
    def var_shape(self) -> tuple[int, ...]:
        return self.shape or (1,)

    @property
    def var_dtype(self) -> str:
        return DTYPES[self.dtype]

    def is_dense(self) -> bool:
        """Whether the elements fill a block of memory, in any order of the axes."""
        step = 1
        for axis in reversed(memory_order(self.strides)):
            if self.shape[axis] > 1 and self.strides[axis] != step:
                return 0 in self.shape
            step *= self.shape[axis]
        return True


def is_supported(tensor: Any) -> bool:
    is_plain = isinstance(tensor, torch.Tensor) and tensor.layout == torch.strided
    return is_plain and tensor.device.type == "cpu" and tensor.dtype in DTYPES


def memory_order(strides: Sequence[int]) -> tuple[int, ...]:
    return tuple(sorted(range(len(strides)), key=lambda axis: -strides[axis]))


def permuted(x: Var, axes: Sequence[int]) -> Var:
    return x if list(axes) == list(range(len(axes))) else _core.transpose(x, tuple(axes))


def unpermuted(x: Var, axes: Sequence[int]) -> Var:
    return permuted(x, [axes.index(axis) for axis in range(len(axes))])


def borrow(tensor: Any) -> tuple[Var, Order]:
    """Returns a Var over the tensor's memory, with its axes in memory order. Only a tensor with gaps is copied."""
    order = None
    if not tensor.numel():
        return _core.zeros(tuple(tensor.shape), dtype=DTYPES[tensor.dtype]), None
    if not tensor.is_contiguous():
        order = memory_order(tensor.stride())
        for axis, stride in enumerate(tensor.stride()):
            if stride == 0:
                tensor = tensor.narrow(axis, 0, 1)
        tensor = tensor.permute(order).contiguous()
    return _core.from_dlpack(to_dlpack(tensor.resolve_neg()), copy=False), order


def from_memory_order(x: Var, order: Order, layout: Layout) -> Var:
    """Gives a borrowed Var its tensor's shape."""
    return x if order is None else _core.broadcast(unpermuted(x, order), layout.var_shape)


def lend(x: Var, layout: Layout, taken: set[int]) -> Any:
    """Returns a tensor over a Var whose axes are in memory order, at an address that it adds to `taken`."""
    if 0 in layout.shape:
        return torch.empty_strided(layout.shape, layout.strides, dtype=layout.dtype, device="cpu")
    tensor = torch.from_dlpack(x.__dlpack__())
    if tensor.data_ptr() in taken:  # jute's values are immutable, so it makes no copy for a `clone`.
        tensor = tensor.clone()
    taken.add(tensor.data_ptr())
    return tensor.as_strided_(layout.shape, layout.strides)
