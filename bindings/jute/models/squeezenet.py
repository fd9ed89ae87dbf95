"""Iandola and others, "SqueezeNet: AlexNet-level accuracy with 50x fewer parameters" (2016)."""

from .. import _core, init, nn
from .._core import Var
from ._common import init_for_relu, variant

__all__ = ["SqueezeNet", "squeezenet1_0", "squeezenet1_1"]


class Fire(nn.Module):
    """Squeezes to a few channels, then expands them by a 1x1 and a 3x3 convolution side by side."""

    def __init__(self, inplanes: int, squeeze_planes: int, expand1x1_planes: int, expand3x3_planes: int) -> None:
        self.squeeze = nn.Conv2d(inplanes, squeeze_planes, 1)
        self.expand1x1 = nn.Conv2d(squeeze_planes, expand1x1_planes, 1)
        self.expand3x3 = nn.Conv2d(squeeze_planes, expand3x3_planes, 3, 1, 1)

    def execute(self, x: Var) -> Var:
        squeezed = nn.relu(self.squeeze(x))
        return _core.concat([nn.relu(self.expand1x1(squeezed)), nn.relu(self.expand3x3(squeezed))], 1)


# The first convolution's channels and size, and which Fire modules have a pooling before them.
_VERSIONS = {"1_0": (96, 7, (0, 3, 7)), "1_1": (64, 3, (0, 2, 4))}


class SqueezeNet(nn.Module):
    """Eight `Fire` modules. Version "1_1" pools earlier than "1_0", and takes under half the work."""

    def __init__(self, version: str = "1_0", num_classes: int = 1000) -> None:
        if version not in _VERSIONS:
            raise ValueError(f'SqueezeNet: version is {version!r}; expected "1_0" or "1_1"')
        channels, size, pooled = _VERSIONS[version]
        self.num_classes = num_classes
        self.features = nn.Sequential(nn.Conv2d(3, channels, size, 2), nn.ReLU())
        for number, squeezed in enumerate((16, 16, 32, 32, 48, 48, 64, 64)):
            if number in pooled:
                self.features.append(nn.Pool(3, 2, ceil_mode=True))
            self.features.append(Fire(channels, squeezed, 4 * squeezed, 4 * squeezed))
            channels = 8 * squeezed
        self.classifier = nn.Sequential(
            nn.Dropout(), nn.Conv2d(512, num_classes, 1), nn.ReLU(), nn.AdaptiveAvgPool2d(1)
        )
        init_for_relu(self.features, "fan_in")
        init.gauss_(self.classifier[1].weight, 0, 0.01)

    def execute(self, x: Var) -> Var:
        return self.classifier(self.features(x)).flatten(1)


squeezenet1_0 = variant("squeezenet1_0", "squeezenet1_0-b66bff10.pth", SqueezeNet, "1_0")
squeezenet1_1 = variant("squeezenet1_1", "squeezenet1_1-b8a52dc0.pth", SqueezeNet, "1_1")
