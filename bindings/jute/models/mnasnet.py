"""Tan and others, "MnasNet: platform-aware neural architecture search for mobile" (2018), in its B1 form."""

import functools
from collections.abc import Mapping
from typing import Any

from .. import nn
from .._core import Var
from ._common import conv_norm, init_for_relu, load_published, round_channels

__all__ = ["MNASNet", "mnasnet0_5", "mnasnet0_75", "mnasnet1_0", "mnasnet1_3"]

_conv_norm = functools.partial(conv_norm, momentum=1 - 0.9997)

# Channels, window, stride, expansion and blocks.
_STAGES = (24, 3, 2, 3, 3), (40, 5, 2, 3, 3), (80, 5, 2, 6, 3), (96, 3, 1, 6, 2), (192, 5, 2, 6, 4), (320, 3, 1, 6, 1)


def _separable(inputs: int, wide: int, outputs: int, size: int, stride: int, first: tuple[int, int]) -> list[nn.Module]:
    """A convolution of the `first` size and stride, one of each channel alone, and a 1x1."""
    depthwise = _conv_norm(wide, wide, size, stride, wide)
    return [*_conv_norm(inputs, wide, *first), nn.ReLU(), *depthwise, nn.ReLU(), *_conv_norm(wide, outputs, 1)]


def _stem(wide: int, outputs: int) -> list[nn.Module]:
    return _separable(3, wide, outputs, 3, 1, (3, 2))


def _take_widths(layer: nn.Module, pattern: nn.Module) -> None:
    """In place, so that the layer keeps its mode and its hooks, and an optimizer keeps its Vars."""
    for name, value in vars(pattern).items():
        if name in ("in_channels", "out_channels", "groups", "num_features"):
            setattr(layer, name, value)
        elif isinstance(value, Var) and value.shape != (own := getattr(layer, name)).shape:
            own._overwrite(value.cast(own.dtype))


class _InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int, expansion: int) -> None:
        self.apply_residual = stride == 1 and inputs == outputs
        self.layers = nn.Sequential(_separable(inputs, inputs * expansion, outputs, size, stride, (1, 1)))

    def execute(self, x: Var) -> Var:
        return x + self.layers(x) if self.apply_residual else self.layers(x)


class MNASNet(nn.Module):
    """`alpha` scales the channels: with `scale_stem` of the first layers too, as in torchvision but not in Jittor."""

    def __init__(
        self, alpha: float, num_classes: int = 1000, dropout: float = 0.2, *, scale_stem: bool = False
    ) -> None:
        wide, channels = (round_channels(width * alpha if scale_stem else width) for width in (32, 16))
        self.layers = nn.Sequential(_stem(wide, channels))
        for width, size, stride, expansion, blocks in _STAGES:
            inputs, channels = channels, round_channels(width * alpha)
            rest = [_InvertedResidual(channels, channels, size, 1, expansion) for _ in range(blocks - 1)]
            self.layers.append(nn.Sequential(_InvertedResidual(inputs, channels, size, stride, expansion), rest))
        self.layers.extend([*_conv_norm(channels, 1280, 1), nn.ReLU()])
        self.classifier = nn.Sequential(nn.Dropout(dropout), nn.Linear(1280, num_classes))
        init_for_relu(self)

    def execute(self, x: Var) -> Var:
        return self.classifier(self.layers(x).mean([2, 3]))

    def load_state_dict(self, params: Mapping[str, Any]) -> None:
        """The first layers take the widths that they have in `params`, so it suits either `scale_stem`."""
        names = "layers.0.weight", "layers.6.weight"
        if all(name in params for name in names):
            wide, channels = (len(params[name]) for name in names)
            if (wide, channels) != (self.layers[0].out_channels, self.layers[6].out_channels):
                self._resize_stem(wide, channels)
        super().load_state_dict(params)

    def _resize_stem(self, wide: int, channels: int) -> None:
        stem, first_block = _stem(wide, channels), self.layers[8][0].layers
        patterns = [*stem, *_InvertedResidual(channels, first_block[6].out_channels, *_STAGES[0][1:4]).layers]
        for layer, pattern in zip([*self.layers[: len(stem)], *first_block], patterns, strict=True):
            _take_widths(layer, pattern)


def _mnasnet(alpha: float, file: str, pretrained: bool, kwargs: dict[str, Any]) -> MNASNet:
    model = MNASNet(alpha, **{"scale_stem": pretrained, **kwargs})
    return load_published(model, file) if pretrained else model


def mnasnet0_5(pretrained: bool = False, **kwargs: Any) -> MNASNet:
    """`MNASNet(0.5)`. With `pretrained`, it has torchvision's stem and ImageNet weights."""
    return _mnasnet(0.5, "mnasnet0.5_top1_67.823-3ffadce67e.pth", pretrained, kwargs)


def mnasnet0_75(pretrained: bool = False, **kwargs: Any) -> MNASNet:
    """`MNASNet(0.75)`. With `pretrained`, it has torchvision's stem and ImageNet weights."""
    return _mnasnet(0.75, "mnasnet0_75-7090bc5f.pth", pretrained, kwargs)


def mnasnet1_0(pretrained: bool = False, **kwargs: Any) -> MNASNet:
    """`MNASNet(1.0)`. With `pretrained`, it has torchvision's ImageNet weights."""
    return _mnasnet(1.0, "mnasnet1.0_top1_73.512-f206786ef8.pth", pretrained, kwargs)


def mnasnet1_3(pretrained: bool = False, **kwargs: Any) -> MNASNet:
    """`MNASNet(1.3)`. With `pretrained`, it has torchvision's stem and ImageNet weights."""
    return _mnasnet(1.3, "mnasnet1_3-a4c69d6f.pth", pretrained, kwargs)
