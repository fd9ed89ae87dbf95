"""Sandler and others, "MobileNetV2: inverted residuals and linear bottlenecks" (2018)."""

from collections.abc import Sequence

from .. import init, nn
from .._core import Var
from ._common import Maker, conv_norm, init_for_relu, round_channels, variant

__all__ = ["MobileNetV2", "mobilenet_v2"]


def _make_divisible(v: float, divisor: int, min_value: int | None = None) -> int:
    """Programs import this for backbones of their own."""
    return round_channels(v, divisor, min_value)


class ConvBNReLU(nn.Sequential):
    """A padded convolution, batch norm and ReLU6."""

    def __init__(self, in_planes: int, out_planes: int, kernel_size: int = 3, stride: int = 1, groups: int = 1) -> None:
        super().__init__(conv_norm(in_planes, out_planes, kernel_size, stride, groups), nn.ReLU6())


class InvertedResidual(nn.Module):
    """Widens, convolves each channel alone, and narrows. The input is added if it has the result's shape."""

    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: float) -> None:
        wide = round(inp * expand_ratio)
        self.stride, self.use_res_connect = stride, stride == 1 and inp == oup
        widening = [] if expand_ratio == 1 else [ConvBNReLU(inp, wide, 1)]
        self.conv = nn.Sequential(widening, ConvBNReLU(wide, wide, 3, stride, wide), conv_norm(wide, oup, 1))

    def execute(self, x: Var) -> Var:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


_STAGES = (1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)


class MobileNetV2(nn.Module):
    """`inverted_residual_setting` has a row for each stage: (expansion, channels, blocks, stride)."""

    def __init__(
        self,
        num_classes: int = 1000,
        width_mult: float = 1.0,
        inverted_residual_setting: Sequence[Sequence[int]] | None = None,
        round_nearest: int = 8,
        block: Maker | None = None,
    ) -> None:
        channels = round_channels(32 * width_mult, round_nearest)
        self.features = nn.Sequential(ConvBNReLU(3, channels, stride=2))
        for expansion, width, blocks, stride in inverted_residual_setting or _STAGES:
            for step in (stride, *[1] * (blocks - 1)):
                inputs, channels = channels, round_channels(width * width_mult, round_nearest)
                self.features.append((block or InvertedResidual)(inputs, channels, step, expand_ratio=expansion))
        self.last_channel = round_channels(1280 * max(width_mult, 1), round_nearest)
        self.features.append(ConvBNReLU(channels, self.last_channel, 1))
        self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(self.last_channel, num_classes))
        init_for_relu(self)
        init.gauss_(self.classifier[1].weight, 0, 0.01)

    def execute(self, x: Var) -> Var:
        return self.classifier(self.features(x).mean([2, 3]))


mobilenet_v2 = variant("mobilenet_v2", "mobilenet_v2-b0353104.pth", MobileNetV2)
