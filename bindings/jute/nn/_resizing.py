"""Interpolation, rearranging of pixels and padding as layers."""

from collections.abc import Sequence

from .. import _core
from .._core import Var
from .._module import Module
from .._typing import Sizes
from ._linear import for_each_axis

__all__ = [
    "ConstantPad2d",
    "Fold",
    "PixelShuffle",
    "PixelUnshuffle",
    "ReflectionPad2d",
    "ReplicationPad2d",
    "Resize",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2d",
    "ZeroPad2d",
]


class Upsample(Module):
    """Scales the spatial axes of x [N, C, ...]."""

    def __init__(
        self, scale_factor: float | Sequence[float] | None = None, mode: str = "nearest", align_corners: bool = False
    ) -> None:
        self.scale_factor = scale_factor
        self.mode = mode
        self.align_corners = align_corners

    def execute(self, x: Var) -> Var:
        return _core.interpolate(x, None, self.scale_factor, self.mode, self.align_corners)


class UpsamplingNearest2d(Upsample):
    """`Upsample` with the nearest element."""

    def __init__(self, scale_factor: float | Sequence[float] | None = None) -> None:
        super().__init__(scale_factor, "nearest")


class UpsamplingBilinear2d(Upsample):
    """Bilinear `Upsample`. Corners are not aligned."""

    def __init__(self, scale_factor: float | Sequence[float] | None = None) -> None:
        super().__init__(scale_factor, "bilinear")


class Resize(Module):
    """Resamples the spatial axes of x [N, C, ...] to `size`."""

    def __init__(self, size: Sizes, mode: str = "nearest", align_corners: bool = False) -> None:
        self.size = size
        self.mode = mode
        self.align_corners = align_corners

    def execute(self, x: Var) -> Var:
        return _core.resize(x, self.size, self.mode, self.align_corners)


class PixelShuffle(Module):
    """Moves channels into pixels: [N, C * r * r, H, W] gives [N, C, H * r, W * r]."""

    def __init__(self, upscale_factor: int) -> None:
        self.upscale_factor = upscale_factor

    def execute(self, x: Var) -> Var:
        return _core.pixel_shuffle(x, self.upscale_factor)


class PixelUnshuffle(Module):
    """The inverse of `PixelShuffle`."""

    def __init__(self, downscale_factor: int) -> None:
        self.downscale_factor = downscale_factor

    def execute(self, x: Var) -> Var:
        return _core.pixel_unshuffle(x, self.downscale_factor)


class Unfold(Module):
    """Each window of x [N, C, H, W] as a column."""

    def __init__(self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1) -> None:
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def execute(self, x: Var) -> Var:
        return _core.unfold(x, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Unfold):
    """Adds columns back into the windows of an image of `output_size`."""

    def __init__(
        self, output_size: Sizes, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__(kernel_size, dilation, padding, stride)
        self.output_size = output_size

    def execute(self, x: Var) -> Var:
        return _core.fold(x, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)


class _Pad2d(Module):
    _mode = "constant"
    value: float = 0

    def __init__(self, padding: Sizes) -> None:
        self.padding = for_each_axis(self, "padding", padding, 4)

    def execute(self, x: Var) -> Var:
        return _core.pad(x, self.padding, self._mode, self.value)


class ZeroPad2d(_Pad2d):
    """Pads the last two axes with zeros: by one width, or by (left, right, top, bottom)."""


class ConstantPad2d(_Pad2d):
    """`ZeroPad2d` with another value."""

    def __init__(self, padding: Sizes, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ReflectionPad2d(_Pad2d):
    """Pads with the mirror image, which does not repeat the edge."""

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Pads by repeating the edge."""

    _mode = "replicate"
