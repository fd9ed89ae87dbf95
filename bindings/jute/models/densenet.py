"""Huang and others, "Densely connected convolutional networks" (2016)."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from .. import _core, nn
from .._core import Var
from ._common import init_for_relu, variant

__all__ = ["DenseNet", "densenet121", "densenet161", "densenet169", "densenet201"]


def _norm_relu_conv(inputs: int, outputs: int, size: int, ending: str = "") -> dict[str, nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, size, 1, size // 2, bias=False)
    return {f"norm{ending}": nn.BatchNorm(inputs), f"relu{ending}": nn.ReLU(), f"conv{ending}": convolution}


class _DenseLayer(nn.Sequential):
    """Appends `growth` channels to its input."""

    def __init__(self, inputs: int, growth: int, middle: int, drop_rate: float) -> None:
        layers = _norm_relu_conv(inputs, middle, 1, "1") | _norm_relu_conv(middle, growth, 3, "2")
        super().__init__(layers, {"dropout": nn.Dropout(drop_rate)} if drop_rate else {})

    def execute(self, x: Var) -> Var:
        return _core.concat([x, super().execute(x)], 1)


class DenseNet(nn.Module):
    """Blocks of `block_config` layers, each of which sees the channels of all before it and adds `growth_rate`."""

    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
    ) -> None:
        channels = num_init_features
        stem = {"conv0": nn.Conv2d(3, channels, 7, 2, 3, bias=False), "norm0": nn.BatchNorm(channels)}
        self.features = nn.Sequential(stem, {"relu0": nn.ReLU(), "pool0": nn.Pool(3, 2, 1)})
        for number, depth in enumerate(block_config, 1):
            block = self.features[f"denseblock{number}"] = nn.Sequential()
            for layer in range(1, depth + 1):
                block[f"denselayer{layer}"] = _DenseLayer(channels, growth_rate, bn_size * growth_rate, drop_rate)
                channels += growth_rate
            if number < len(block_config):
                halving = _norm_relu_conv(channels, channels // 2, 1)
                self.features[f"transition{number}"] = nn.Sequential(halving, {"pool": nn.AvgPool2d(2)})
                channels //= 2
        self.features["norm5"] = nn.BatchNorm(channels)
        self.classifier = nn.Linear(channels, num_classes)
        init_for_relu(self, "fan_in")

    def execute(self, x: Var) -> Var:
        return self.classifier(nn.relu(self.features(x)).mean([2, 3]))

    def load_state_dict(self, params: Mapping[str, Any]) -> None:
        """Also takes the names in torchvision's published files, which say "norm.1" for "norm1"."""
        old_name = re.compile(r"(denselayer\d+\.(?:norm|conv))\.(?=[12]\.)")
        super().load_state_dict({old_name.sub(r"\1", name): value for name, value in params.items()})


densenet121 = variant("densenet121", "densenet121-a639ec97.pth", DenseNet, 32, (6, 12, 24, 16), 64)
densenet161 = variant("densenet161", "densenet161-8d451a50.pth", DenseNet, 48, (6, 12, 36, 24), 96)
densenet169 = variant("densenet169", "densenet169-b2777c0a.pth", DenseNet, 32, (6, 12, 32, 32), 64)
densenet201 = variant("densenet201", "densenet201-c1103571.pth", DenseNet, 32, (6, 12, 48, 32), 64)
