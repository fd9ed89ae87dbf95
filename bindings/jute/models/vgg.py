"""Simonyan and Zisserman, "Very deep convolutional networks for large-scale image recognition" (2014)."""

from collections.abc import Sequence
from typing import Any

from .. import init, nn
from .._core import Var
from ._common import init_for_relu, variant

__all__ = ["VGG", "vgg11", "vgg11_bn", "vgg13", "vgg13_bn", "vgg16", "vgg16_bn", "vgg19", "vgg19_bn"]


class VGG(nn.Module):
    """`features`, which gives 512 channels, and three linear layers."""

    def __init__(self, features: nn.Module, num_classes: int = 1000, init_weights: bool = True) -> None:
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d(7)
        self.classifier = nn.Sequential(
            [nn.Linear(512 * 7 * 7, 4096), nn.ReLU(), nn.Dropout()],
            [nn.Linear(4096, 4096), nn.ReLU(), nn.Dropout()],
            nn.Linear(4096, num_classes),
        )
        if init_weights:
            init_for_relu(self)
            for layer in self.classifier[::3]:
                init.gauss_(layer.weight, 0, 0.01)

    def execute(self, x: Var) -> Var:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """A 3x3 convolution for each number of channels in `cfg`, and a pooling for each "M"."""
    layers, channels = nn.Sequential(), 3
    for entry in cfg:
        if isinstance(entry, str):
            layers.append(nn.Pool(2, 2))
        else:
            layers.extend([nn.Conv2d(channels, entry, 3, 1, 1), *[nn.BatchNorm(entry)] * batch_norm, nn.ReLU()])
            channels = entry
    return layers


def _cfg(*depths: int) -> list[int | str]:
    cfg: list[int | str] = []
    for channels, depth in zip((64, 128, 256, 512, 512), depths, strict=True):
        cfg += [*[channels] * depth, "M"]
    return cfg


#: What `make_layers` takes, by the paper's letters.
cfgs = {"A": _cfg(1, 1, 2, 2, 2), "B": _cfg(2, 2, 2, 2, 2), "D": _cfg(2, 2, 3, 3, 3), "E": _cfg(2, 2, 4, 4, 4)}


def _vgg(letter: str, batch_norm: bool = False, **kwargs: Any) -> VGG:
    return VGG(make_layers(cfgs[letter], batch_norm), **kwargs)


vgg11 = variant("vgg11", "vgg11-8a719046.pth", _vgg, "A")
vgg13 = variant("vgg13", "vgg13-19584684.pth", _vgg, "B")
vgg16 = variant("vgg16", "vgg16-397923af.pth", _vgg, "D")
vgg19 = variant("vgg19", "vgg19-dcbb9e9d.pth", _vgg, "E")
vgg11_bn = variant("vgg11_bn", "vgg11_bn-6002323d.pth", _vgg, "A", True)
vgg13_bn = variant("vgg13_bn", "vgg13_bn-abd245e5.pth", _vgg, "B", True)
vgg16_bn = variant("vgg16_bn", "vgg16_bn-6c64b313.pth", _vgg, "D", True)
vgg19_bn = variant("vgg19_bn", "vgg19_bn-c79401a0.pth", _vgg, "E", True)
