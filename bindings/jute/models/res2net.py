"""Gao and others, "Res2Net: a new multi-scale backbone architecture" (2019)."""

from collections.abc import Sequence
from typing import Any

from .. import _core, nn
from .._core import Var
from ._common import variant
from .resnet import ResNet, conv1x1, conv3x3

__all__ = ["Res2Net", "res2net50", "res2net101"]


class Bottle2neck(nn.Module):
    """A bottleneck whose middle is `scale` groups of channels, each of which also takes the result of the one before.

    A stage's first block has `stype="stage"`: its groups are independent, and the last is pooled.
    """

    expansion = 4

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Module | None = None,
        baseWidth: int = 26,
        scale: int = 4,
        stype: str = "normal",
    ) -> None:
        self.width, self.scale, self.stype = planes * baseWidth // 64, scale, stype
        middle, outputs = self.width * scale, planes * self.expansion
        self.conv1, self.bn1 = conv1x1(inplanes, middle), nn.BatchNorm(middle)
        self.pool = nn.AvgPool2d(3, stride, 1) if stype == "stage" else nn.Identity()
        self.convs = nn.ModuleList([conv3x3(self.width, self.width, stride) for _ in range(max(scale - 1, 1))])
        self.bns = nn.ModuleList([nn.BatchNorm(self.width) for _ in self.convs])
        self.conv3, self.bn3 = conv1x1(middle, outputs), nn.BatchNorm(outputs)
        self.relu, self.downsample = nn.ReLU(), downsample

    def execute(self, x: Var) -> Var:
        groups = self.relu(self.bn1(self.conv1(x))).split(self.width, 1)
        results: list[Var] = []
        for group, conv, norm in zip(groups, self.convs, self.bns, strict=False):
            results.append(self.relu(norm(conv(group + results[-1] if results and self.stype != "stage" else group))))
        results += map(self.pool, groups[len(results) :])
        branch = self.bn3(self.conv3(_core.concat(results, 1)))
        return self.relu(branch + (x if self.downsample is None else self.downsample(x)))


class Res2Net(ResNet):
    """A `ResNet` of `Bottle2neck` blocks."""

    def __init__(
        self, block: Any, layers: Sequence[int], baseWidth: int = 26, scale: int = 4, num_classes: int = 1000
    ) -> None:
        self.baseWidth, self.scale = baseWidth, scale
        super().__init__(block, layers, num_classes)

    def _make_block(self, block: Any, planes: int, stride: int, shortcut: nn.Module | None, dilation: int) -> nn.Module:
        kind = "normal" if shortcut is None else "stage"
        return block(self.inplanes, planes, stride, shortcut, self.baseWidth, self.scale, kind)


res2net50 = res2net50_26w_4s = variant("res2net50", None, Res2Net, Bottle2neck, (3, 4, 6, 3))
res2net101 = res2net101_26w_4s = variant("res2net101", None, Res2Net, Bottle2neck, (3, 4, 23, 3))
res2net50_26w_6s = variant("res2net50_26w_6s", None, Res2Net, Bottle2neck, (3, 4, 6, 3), 26, 6)
res2net50_26w_8s = variant("res2net50_26w_8s", None, Res2Net, Bottle2neck, (3, 4, 6, 3), 26, 8)
res2net50_48w_2s = variant("res2net50_48w_2s", None, Res2Net, Bottle2neck, (3, 4, 6, 3), 48, 2)
res2net50_14w_8s = variant("res2net50_14w_8s", None, Res2Net, Bottle2neck, (3, 4, 6, 3), 14, 8)
