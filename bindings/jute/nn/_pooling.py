"""Pooling layers. The stride defaults to the window's size."""

from collections.abc import Sequence
from typing import Any

from .. import _core
from .._core import Var
from .._module import Module
from .._typing import Sizes
from ._linear import for_each_axis

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
    "MaxUnpool1d",
    "MaxUnpool2d",
    "MaxUnpool3d",
    "Pool",
    "Pool3d",
]


class _Pool(Module):
    _axes: int

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes | None = None,
        return_indices: bool | None = None,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        op: str = "maximum",
    ) -> None:
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding
        self.dilation = dilation
        self.return_indices = return_indices
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad
        self.op = op

    def execute(self, x: Var) -> Any:
        pool = (_core.pool1d, _core.pool2d, _core.pool3d)[self._axes - 1]
        window = self.kernel_size, self.op, self.padding, self.stride, self.dilation
        return pool(x, *window, self.return_indices, self.ceil_mode, self.count_include_pad)


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes | None = None,
        return_indices: bool | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding, dilation, return_indices, ceil_mode)


class _AvgPool(_Pool):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding, None, None, ceil_mode, count_include_pad, "mean")


def _pooled_size(x: Var, output_size: Sequence[Any]) -> list[int]:
    return [x.size(axis) if wanted is None else wanted for axis, wanted in enumerate(output_size, -len(output_size))]


def pool_proportionally(x: Var, op: str, output_size: Any, axes: int, return_indices: bool = False) -> Any:
    """Adaptive pooling with PyTorch's windows."""
    sizes = tuple(output_size) if hasattr(output_size, "__len__") else (output_size,) * axes
    if len(sizes) != axes:
        raise ValueError(f"adaptive_pool: output_size is {output_size!r}; expected one number or {axes}")
    return _core._adaptive_pool(x, op, _pooled_size(x, sizes), return_indices, proportional=True)


class _AdaptiveAvgPool(Module):
    """The stride is in // out, and the window in - (out - 1) * stride. A size of None keeps that axis."""

    _axes: int
    _op = "mean"
    return_indices = False

    def __init__(self, output_size: int | Sequence[Any]) -> None:
        self.output_size = for_each_axis(self, "output_size", output_size, self._axes)

    def execute(self, x: Var) -> Any:
        return _core._adaptive_pool(x, self._op, _pooled_size(x, self.output_size), self.return_indices)


class _AdaptiveMaxPool(_AdaptiveAvgPool):
    _op = "maximum"

    def __init__(self, output_size: int | Sequence[Any], return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


class _MaxUnpool(Module):
    _axes: int

    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        self.kernel_size = kernel_size
        self.stride = stride
        self.padding = padding

    def execute(self, x: Var, id: Var, output_size: Sequence[int] | None = None) -> Var:
        unpool = (_core.max_unpool1d, _core.max_unpool2d, _core.max_unpool3d)[self._axes - 1]
        size = None if output_size is None else output_size[-self._axes :]
        return unpool(x, id, self.kernel_size, self.stride, self.padding, size)


class Pool(_Pool):
    """The maximum, minimum or mean of each window over the last two axes."""

    _axes = 2


class Pool3d(_Pool):
    """`Pool` over the last three axes."""

    _axes = 3


class MaxPool1d(_MaxPool):
    """The maximum of each window over the last axis."""

    _axes = 1


class MaxPool2d(_MaxPool):
    """The maximum of each window over the last two axes."""

    _axes = 2


class MaxPool3d(_MaxPool):
    """The maximum of each window over the last three axes."""

    _axes = 3


class MaxUnpool1d(_MaxUnpool):
    """Puts the maxima of `MaxPool1d` back at their indices, among zeros."""

    _axes = 1


class MaxUnpool2d(_MaxUnpool):
    """Puts the maxima of `MaxPool2d` back at their indices, among zeros."""

    _axes = 2


class MaxUnpool3d(_MaxUnpool):
    """Puts the maxima of `MaxPool3d` back at their indices, among zeros."""

    _axes = 3


class AvgPool1d(_AvgPool):
    """The mean of each window over the last axis."""

    _axes = 1


class AvgPool2d(_AvgPool):
    """The mean of each window over the last two axes."""

    _axes = 2


class AvgPool3d(_AvgPool):
    """The mean of each window over the last three axes."""

    _axes = 3


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    """Shrinks the last axis to `output_size` by means."""

    _axes = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    """Shrinks the last two axes to `output_size` by means."""

    _axes = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    """Shrinks the last three axes to `output_size` by means."""

    _axes = 3


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Shrinks the last axis to `output_size` by maxima."""

    _axes = 1


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Shrinks the last two axes to `output_size` by maxima."""

    _axes = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    """Shrinks the last three axes to `output_size` by maxima."""

    _axes = 3
